"""A job's key follows contents, never names, paths or time stamps."""

import os
import shutil

import pytest

from harness.contract.cost import ProfileJob
from harness.errors import InputError
from harness.models.model import resolve
from harness.models.targets import read_target

FILES = {
    "model.yaml": "name: a\nfamily: torchaudio\nadapter: adapter.py:build\n"
    "checkpoint: weights.pt\nfiles: [tables]\noptions: {path: 1}\n",
    "adapter.py": "import torch, helper\n\ndef build(checkpoint):\n"
    "    from parts.blocks import one  # 1\n    torch.load(checkpoint)\n",
    "helper.py": "WIDTH = 1\n",
    "parts/__init__.py": "# 1\n",
    "parts/blocks.py": "from . import deep\none = 1\n",
    "parts/deep.py": "DEPTH = 1\n",
    "tables/filters.json": "[1]",
    "weights.pt": "1",
    "unrelated.py": "SECRET = 1\n",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    return tmp_path / "project"


def load(folder, executor):
    return resolve(read_target(str(folder / "model.yaml")), executor.store, weights=True)


def key(folder, executor):
    model = load(folder, executor)
    return executor.key(ProfileJob(model=model.spec, lengths=[]), model.family)


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"unrelated.py"}))
def test_a_change_in_place_with_the_same_size_and_time_gives_a_new_key(project, executor, name):
    before, file = key(project, executor), project / name
    stat = file.stat()
    file.write_text(FILES[name].replace("1", "2"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert file.stat().st_size == stat.st_size
    assert key(project, executor) != before


def test_a_moved_and_renamed_model_keeps_its_key(project, executor):
    moved = shutil.copytree(project, project.with_name("moved"))
    (moved / "weights.pt").rename(moved / "other.pt")
    manifest = FILES["model.yaml"].replace("weights.pt", "other.pt").replace("name: a", "name: b")
    (moved / "model.yaml").write_text(manifest)
    assert key(moved, executor) == key(project, executor)


def test_the_snapshot_holds_what_the_adapter_uses_and_nothing_else(project, executor):
    unused = {"model.yaml", "weights.pt", "unrelated.py"}
    assert load(project, executor).adapter_digests().keys() == FILES.keys() - unused


def test_a_syntax_error_in_an_imported_file_names_its_line(project, executor):
    (project / "helper.py").write_text("\nWIDTH = = 1\n")
    with pytest.raises(InputError, match=r"helper\.py:2: invalid syntax"):
        load(project, executor)
