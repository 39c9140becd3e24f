"""What an adapter reads is among its inputs, or it is refused by name."""

import os
import py_compile
import sys
import tempfile
from textwrap import indent

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from harness.errors import InputError
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.worker.upstreams.load import load_upstream
from tests.upstreams.models import load

SOURCE = """
import glob, importlib, os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
import numpy as np, safetensors.torch, torch

HERE = Path(__file__).parent

class Model(torch.nn.Module):
    def forward(self, waveform):
        gain = self.gain
{in_forward}
        return [float(gain) * torch.ones(1, 1, 1)]

def build(checkpoint):
    gain = 1
{in_build}
    model = Model()
    model.gain = gain
    return model
"""


class Project:
    """An adapter in code/, and its checkpoint in exp/saved/. Every extra file says 7."""

    def __init__(self, root, store):
        self.root, self.store = root, store
        self.add("exp/saved/best.pt")

    def add(self, name, gain=7):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".safetensors":
            save_file({"gain": torch.tensor(gain)}, file)
        elif file.suffix == ".npy":
            np.save(file, gain)
        else:
            file.write_text(f"GAIN = {gain}" if file.suffix == ".py" else str(gain))

    def model(self, in_build="", manifest="", in_forward=""):
        code = self.root / "code"
        code.mkdir(exist_ok=True)
        source = SOURCE.format(
            in_build=indent(in_build, " " * 4), in_forward=indent(in_forward, " " * 8)
        )
        (code / "mine.py").write_text(source.replace("ROOT", str(self.root)))
        (code / "mine.yaml").write_text(
            "name: mine\nfamily: torchaudio\nadapter: mine.py:build\n"
            f"checkpoint: ../exp/saved/best.pt\n{manifest}"
        )
        return resolve(read_target(str(code / "mine.yaml")), self.store, weights=True)

    def gain(self, *arguments, **keywords):
        model = self.model(*arguments, **keywords)
        loaded = load(model.spec)
        model.require_nothing_withheld(loaded.loading)
        return loaded.states.item()


@pytest.fixture
def project(tmp_path, store, monkeypatch):
    """As in a worker, the home and temporary folders hold nothing of the user's."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "scratch"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield Project(tmp_path / "project", store)
    sys.modules.pop("extra", None)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.json", "if os.path.exists('a.json'): gain = open('a.json').read()"),
        ("a.json", "if (HERE / 'a.json').is_file(): gain = (HERE / 'a.json').read_text()"),
        ("a.json", "if os.access('a' + '.json', os.R_OK): gain = open('a.json').read()"),
        ("a.json", "with suppress(OSError): gain = open('a.json').read()"),
        ("a.json", "for file in HERE.glob('*.json'): gain = file.read_text()"),
        ("a.json", "for file in glob.glob(f'{HERE}/*.json'): gain = open(file).read()"),
        ("a.json", "if 'a.json' in os.listdir(): gain = open('a.json').read()"),
        ("a.json", "if HERE / 'a.json' in HERE.iterdir(): gain = open('a.json').read()"),
        ("b/a.json", "for file in HERE.rglob('*.json'): gain = file.read_text()"),
        (".env", "if os.path.isfile('.env'): gain = open('.env').read()"),
        ("a.npy", "with suppress(OSError): gain = np.load('a.npy')"),
        (
            "a.safetensors",
            "with suppress(Exception): gain = safetensors.torch.load_file('a.safetensors')['gain']",
        ),
        ("extra.py", "with suppress(ImportError): gain = importlib.import_module('extra').GAIN"),
    ],
)
def test_an_optional_file_is_applied_or_named(name, code, project):
    before = project.model(code)
    stored = load(before.spec)
    before.require_nothing_withheld(stored.loading)
    assert stored.states.item() == 1

    project.add(f"code/{name}")
    with pytest.raises(InputError, match=rf"code/{name.partition('/')[0]}.* under `files`"):
        project.model(code).require_nothing_withheld(stored.loading)
    assert project.gain(code, f"files: [{name}]") == 7


def test_a_file_that_only_the_forward_looks_for_is_named(project):
    project.add("code/a.json")
    with pytest.raises(InputError, match=r"looks for .*code/a\.json"):
        project.gain(in_forward="if os.path.exists('a.json'): gain = 7")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("config.json", "gain = (checkpoint.parent / 'config.json').read_text()"),
        ("config.json", "gain = (checkpoint.resolve().parent / 'config.json').read_text()"),
        ("best.npy", "gain = np.load(checkpoint.with_suffix('.npy'))"),
        (
            "a.safetensors",
            "gain = safetensors.torch.load_file(os.path.dirname(checkpoint) + '/a.safetensors')"
            "['gain']",
        ),
    ],
)
def test_a_file_beside_the_checkpoint_is_an_input_but_is_not_published(name, code, project):
    project.add("exp/saved/notes.txt")
    project.add(f"exp/saved/{name}")
    first = project.model(code)
    assert first.input_digests().keys() == {"checkpoint", f"beside/{name}", "adapter/mine.py"}
    assert (list(first.adapter_digests()), first.manifest.checkpoint_files) == (["mine.py"], [name])
    assert project.gain(code) == 7
    project.add(f"exp/saved/{name}", 8)
    assert project.model(code).spec != first.spec
    assert project.gain(code) == 8


@pytest.mark.parametrize("is_optional", [False, True])
def test_a_file_above_the_checkpoint_must_be_listed(is_optional, project):
    code = "gain = (checkpoint.parents[1] / 'hparams.yaml').read_text()"
    code = f"with suppress(OSError): {code}" if is_optional else code
    project.add("exp/hparams.yaml")
    with pytest.raises(InputError, match=r"hparams\.yaml.* under `checkpoint_files`"):
        project.gain(code)
    assert project.gain(code, "checkpoint_files: [../hparams.yaml]") == 7


def test_a_checkpoint_s_name_is_in_the_key_only_if_the_adapter_may_go_by_it(project):
    assert project.model("if checkpoint: torch.load(checkpoint)").spec.checkpoint.name is None
    assert project.model("gain = len(checkpoint.stem)").spec.checkpoint.name == "best.pt"
    assert project.gain("gain = len(checkpoint.stem)") == 4


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.json", "open('ROOT/a.json')"),
        ("a.json", "os.path.exists('ROOT/a.json')"),
        ("a.json", "with suppress(Exception): open('ROOT/a.json')"),
        ("a.json", "with suppress(OSError): open(HERE.parent / 'a.json')"),
        ("a.json", "glob.glob('ROOT/*.json')"),
        ("a.json", "ThreadPoolExecutor().submit(open, 'ROOT/a.json').result()"),
        ("a.json", "subprocess.check_output(['cat', 'ROOT/a.json'])"),
        ("a.npy", "np.fromfile('ROOT/a.npy')"),
        ("a.npy", "torch.from_file('ROOT/a.npy', size=1)"),
        ("a.safetensors", "safetensors.safe_open('ROOT/a.safetensors', 'pt')"),
        ("a.onnx", "path = 'ROOT/a.onnx'"),
        ("extra.py", "sys.path.append('ROOT'); importlib.import_module('extra')"),
    ],
)
def test_a_file_elsewhere_is_refused(name, code, project):
    project.add(name)
    with pytest.raises(InputError, match=rf"project/{name}, which is not among its inputs"):
        project.gain(code)


@pytest.mark.parametrize("variable", ["PATH", "LD_LIBRARY_PATH"])
def test_a_file_among_programs_is_refused_but_a_program_may_be_run(variable, project, monkeypatch):
    project.add("bin/a.json")
    (project.root / "bin/a.json").chmod(0o755)
    monkeypatch.setenv(variable, str(project.root / "bin"), prepend=os.pathsep)
    with pytest.raises(InputError, match=r"bin/a\.json, which is not among its inputs"):
        project.gain("gain = open('ROOT/bin/a.json').read()")
    project.add("bin/a.safetensors")
    with pytest.raises(InputError, match=r"bin/a\.safetensors, which is not among its inputs"):
        project.gain("safetensors.torch.load_file('ROOT/bin/a.safetensors')")
    code = "import shutil; gain = subprocess.check_output([shutil.which('echo'), '3'])"
    assert project.gain(code) == 3


@pytest.mark.parametrize("file", ["/etc/shells", "/usr/bin/env"])
def test_a_file_in_the_system_s_folders_is_refused(file, project):
    with pytest.raises(InputError, match=f"{file}, which is not among its inputs"):
        project.gain(f"gain = len(np.fromfile('{file}', 'u1'))")


def test_a_library_may_ask_what_machine_this_is(project):
    code = """
import ctypes.util, platform, psutil, zoneinfo
platform.platform(), platform.libc_ver(), platform.freedesktop_os_release()
ctypes.util.find_library('m'), psutil.virtual_memory(), zoneinfo.ZoneInfo('UTC')"""
    assert project.gain(code) == 1


def test_a_module_elsewhere_is_refused_even_if_it_is_compiled(project):
    project.add("extra.py")
    py_compile.compile(project.root / "extra.py")
    with pytest.raises(InputError, match=r"extra.*, which is not among its inputs"):
        project.gain("sys.path.append('ROOT'); importlib.import_module('extra')")


def test_a_forward_from_outside_the_adapter_s_files_is_watched_too(project):
    project.add("a.json")
    upstream = load_upstream(project.model("return torch.nn.Identity()").spec, weights=True)
    upstream.model.forward = lambda _: (project.root / "a.json").exists()
    with pytest.raises(InputError, match=r"a\.json, which is not among its inputs"):
        upstream(torch.zeros(1, 1))


def test_what_an_adapter_writes_is_thrown_away(project):
    code = """
if not os.path.isdir('logs'): os.mkdir('logs')
for file in ('logs/run.log', HERE / 'converted.pt', __file__, checkpoint.parent / 'x'):
    open(file, 'w').write('3')
gain = open('converted.pt').read()"""
    for name in ("code/logs/run.log", "code/converted.pt", "code/private.txt", "code/datasets.py"):
        project.add(name)
    before = project.model(code, in_forward="open('forward.log', 'a')")
    py_compile.compile(project.root / "code" / "mine.py")
    digests = before.adapter_digests()
    assert project.gain(code, in_forward="open('forward.log', 'a')") == 3
    assert before.adapter_digests() == digests
    assert list(digests) == ["mine.py"]
    assert [file.name for file in (project.root / "exp/saved").iterdir()] == ["best.pt"]
