"""Through the real command, what is measured is what the user gave."""

import re
import runpy

import pytest
import torch

from tests.end_to_end.support import VENV, models_of
from tests.support import ROOT

ADAPTER = """\
import os
import torch

class Model(torch.nn.Conv1d):
    def forward(self, waveform):
        return [super().forward(waveform[:, None]).mT]

def build(checkpoint):
    open("adapter.log", "w").write("private")
    width = int((checkpoint.parent / "config.json").read_text())
    if os.path.exists("wider.txt"):
        width += int(open("wider.txt").read())
    return Model(1, width, 320, 320, bias=False)
"""
MANIFEST = "name: mine\nfamily: torchaudio\nadapter: mine.py:build\ncheckpoint: saved/best.pt\n"


def test_files_beside_an_adapter_and_its_checkpoint(harness, tmp_path):
    def profile(*arguments, status=0):
        done = harness("profile", "mine.yaml", "--json", *VENV, *arguments, status=status)
        return models_of(done)["mine"]

    (tmp_path / "saved").mkdir()
    files = {"mine.py": ADAPTER, "mine.yaml": MANIFEST, "saved/best.pt": "", "notes.txt": "private"}
    for name, text in {**files, "saved/config.json": "2"}.items():
        (tmp_path / name).write_text(text)
    first = profile("--out", "run")
    assert first["cost"]["params"] == 2 * 320
    assert first["random_weights"]
    assert "beside/config.json" in first["inputs"]
    assert [file.name for file in tmp_path.glob("run/models/*/adapter/*")] == ["mine.py"]
    assert profile()["jobs"][0]["reused"]

    (tmp_path / "wider.txt").write_text("4")
    assert re.search(r"wider\.txt.* under `files`", profile(status=2)["error"])

    (tmp_path / "mine.yaml").write_text(MANIFEST + "files: [wider.txt]\n")
    (tmp_path / "saved/config.json").write_text("3")
    assert profile()["cost"]["params"] == 7 * 320


@pytest.fixture
def examples(tmp_path):
    """Each block of the manual that starts with a file's name, as that file."""
    manual = (ROOT / "docs" / "adapters.md").read_text()
    for name, text in re.findall(r"(?s)```\w+\n# (\w+\.\w+)\n(.*?)```", manual):
        (tmp_path / name).write_text(text)


def test_the_manual_s_adapters_run(examples, harness, wav2vec2_960h, tmp_path):
    (tmp_path / "my-model").symlink_to(wav2vec2_960h)
    with (tmp_path / "wrapped.yaml").open("a") as manifest:
        manifest.write("depth: 2\n")
    torch.save(runpy.run_path(tmp_path / "mel.py")["MelGru"](64).state_dict(), tmp_path / "mel.pt")
    models = models_of(harness("profile", "wrapped.yaml", "mel.yaml", "--json", *VENV))
    shapes = [[m["cost"][key] for key in ("layers", "width", "stride")] for m in models.values()]
    assert shapes == [[3, 768, 320], [3, 64, 160]]
    assert not any(model["random_weights"] for model in models.values())
