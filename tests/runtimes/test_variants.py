"""The CPU variant, against an index on loopback whose wheels stand in for torch's."""

import hashlib
import re
import zipfile

import pytest

from harness.environments import variants
from harness.environments.families import FAMILIES, SHARED_LOCK, Family
from harness.environments.variants import CPU_LOCK, requirements, variant_of
from harness.errors import InputError
from harness.jobs.variant import choose_variant
from harness.pipeline.request import Request
from harness.runtimes.layers import INSTALL_SCRIPT, BuildFile
from harness.runtimes.venv import VenvRuntime
from tests.download_server import serve
from tests.runtimes.support import pin, python, run

STAND_INS = ("torch", "torchaudio")


def pins(text):
    return set(re.findall(r"(?m)^[\w.-]+==\S+", text))


def write_wheel(folder, name):
    """Returns its entry in a lock."""
    info, wheel = f"{name}-2.10.0+cpu.dist-info", folder / f"{name}-2.10.0+cpu-py3-none-any.whl"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}.py", "build = 'cpu'")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.10.0+cpu\n"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{wheel.name.replace("+", "%2B")}">wheel</a>')
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    return f"{name}==2.10.0+cpu \\\n    --hash=sha256:{digest}\n"


@pytest.fixture
def index(tmp_path, monkeypatch):
    lock = tmp_path / "cpu.lock"
    lock.write_text("".join(write_wheel(tmp_path / "index" / name, name) for name in STAND_INS))
    monkeypatch.setattr(variants, "CPU_LOCK", lock)
    monkeypatch.delenv("HARNESS_OFFLINE")
    with serve(tmp_path / "index") as server:
        monkeypatch.setenv("HARNESS_TORCH_INDEX", server.url)
        yield server


@pytest.fixture
def family(tmp_path, monkeypatch):
    """A bundled family in small, which is also its images' shared layer."""
    lock = tmp_path / "small.lock"
    names = ("nvidia-nvtx-cu12", "tabulate", *STAND_INS, "triton")
    lock.write_text("".join(pin(name, "fairseq") for name in names))
    monkeypatch.setattr("harness.runtimes.layers.SHARED_LOCK", lock)
    return Family("torchaudio", lock)


@pytest.fixture
def empty(store):
    (store.root / "virtualenvs").unlink()
    return VenvRuntime(store)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_keeps_its_versions_and_loses_only_cuda(name):
    family = Family.bundled(name)
    assert variant_of(family, "cpu") == "cpu"
    heavy, light = (pins("\n".join(requirements(family, each))) for each in ("cuda", "cpu"))
    assert light - heavy == pins(CPU_LOCK.read_text())
    assert all(re.match("nvidia-|cuda-|triton|torch(audio)?==", each) for each in heavy - light)
    assert not re.search("nvidia|cuda|triton", " ".join(light))
    first, *rest = BuildFile(INSTALL_SCRIPT, "base").layers(family, "cpu")
    assert pins(first.requirements) == pins(
        "\n".join(requirements(Family("a", SHARED_LOCK), "cpu"))
    )
    assert not any("torch==" in layer.requirements for layer in rest)


def test_other_locks_are_installed_as_they_stand(tmp_path):
    assert variant_of(Family("own-1", SHARED_LOCK), "cpu") is None
    (tmp_path / "older.lock").write_text(SHARED_LOCK.read_text().replace("torch==2.", "torch==1."))
    assert variant_of(Family("torchaudio", tmp_path / "older.lock"), "cpu") == "cuda"


@pytest.mark.parametrize("name", ["venv", "docker", "apptainer"])
def test_it_is_built_from_the_index_and_recorded(request, name, index, family, store, folder):
    heavy = request.getfixturevalue("empty" if name == "venv" else f"{name}_runtime")
    light, _ = choose_variant("cpu", heavy, store, [])
    built = light.build(family)
    assert (built.variant, built.lock_sha256) == ("cpu", family.lock_sha256)
    assert built.environment_id != heavy.environment_id(family)
    code = "import importlib.util as u, tabulate, torch; print(torch.build, u.find_spec('nvidia'))"
    assert run(light, python(folder, code), family) == "cpu None\n"


def test_auto_takes_it_where_the_index_answers_and_no_gpu_works(index, empty, store, capsys):
    chosen, gpus = choose_variant("auto", empty, store, ["GPU-absent"])
    assert (chosen.variant, gpus) == ("cpu", [])
    assert "Using the CPU, not GPU GPU-absent" in capsys.readouterr().err


def test_a_gpu_that_works_gets_cuda(index, empty, store, monkeypatch):
    monkeypatch.setattr("harness.jobs.variant.ask_driver", lambda *_: None)
    chosen, gpus = choose_variant("auto", empty, store, ["GPU-a"])
    assert (chosen.variant, gpus, index.requests) == ("cuda", ["GPU-a"], [])


@pytest.mark.parametrize("fault", ["silent", "another wheel"])
def test_auto_falls_back_to_cuda_and_says_why(index, empty, store, fault, capsys):
    if fault == "silent":
        index.first_answers = [(0, {})] * 10
    else:
        with zipfile.ZipFile(next(index.folder.glob("torchaudio/*.whl")), "a") as wheel:
            wheel.writestr("more.py", "")
    assert choose_variant("auto", empty, store, [])[0].variant == "cuda"
    assert "CPU builds does not answer" in capsys.readouterr().err


def test_what_is_built_stays_in_use_and_nobody_is_asked(index, venv_runtime, store):
    venv_runtime.build(Family.bundled("torchaudio"))
    assert choose_variant("auto", venv_runtime, store, [])[0].variant == "cuda"
    assert index.requests == []


@pytest.mark.parametrize("asked", [{"device": "cuda"}, {"executor": "slurm", "gpus": 1}])
def test_it_cannot_be_combined_with_a_gpu(asked):
    with pytest.raises(InputError, match="--variant cpu cannot use a GPU"):
        Request("fbank", variant="cpu", **asked)
