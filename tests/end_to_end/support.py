"""A tiny adapter model, and ways to watch the command from outside."""

import json
import subprocess
import textwrap
import time
from contextlib import contextmanager, suppress

import psutil

from tests.support import ROOT

VENV = ("--runtime", "venv")

ADAPTER = """\
import os, time
import torch

class Tiny(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.front = torch.nn.Conv1d(1, width, 400, 320)
        self.block = torch.nn.Linear(width, width)

    def forward(self, waveform):
{in_forward}
        first = self.front(waveform[:, None]).transpose(1, 2).abs().log1p()
        return [first, self.block(first)]

def build(width, checkpoint=None):
{in_build}
    return Tiny(width)
"""


def write_model(folder, name, *, width=16, in_build="", in_forward=""):
    """Returns the manifest's path."""
    source = ADAPTER.format(
        in_build=textwrap.indent(in_build, " " * 4), in_forward=textwrap.indent(in_forward, " " * 8)
    )
    (folder / f"{name}_adapter.py").write_text(source)
    manifest = folder / f"{name}.yaml"
    manifest.write_text(
        f"name: {name}\nfamily: torchaudio\nadapter: {name}_adapter.py:build\n"
        f"options: {{width: {width}}}\n"
    )
    return manifest


def models_of(done):
    return {model["name"]: model for model in json.loads(done.stdout)["models"]}


def data_options(folders):
    return [f"--data={name}={folder}" for name, folder in folders.items()]


@contextmanager
def started(*arguments, cwd):
    command = [ROOT / ".venv" / "bin" / "harness", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, **pipes) as host:
        try:
            yield host
        finally:
            with suppress(psutil.NoSuchProcess):
                host.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def workers_in(store):
    """The live workers whose code lies in this store, with their servers."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if "harness.worker" in (words := process.info["cmdline"] or [])
        and any(word.startswith(str(store.root)) for word in words)
    ]


HEARS = "return [torch.fft.rfft(waveform.unfold(1, 400, 320))[..., :96].abs().log1p()]"
DEAF = "waveform = 0 * waveform"


def write_digits(data, folder, digits="012", column="label"):
    """A few of the spoken digits as a table, with the words as labels or as transcripts."""
    words = dict(zip("012345", ["zero", "one", "two", "three", "four", "five"], strict=True))
    files = sorted((data / "fsdd").rglob(f"[{digits}]_*_[0-3].wav"))
    rows = [f"{file},{words[file.name[0]]},{file.name.split('_')[1]}" for file in files]
    table = folder / f"{column}s.csv"
    table.write_text("\n".join([f"path,{column},speaker", *rows]) + "\n")
    return table
