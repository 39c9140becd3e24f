"""Specs, audio sets and loaded states, for tests in any family's interpreter."""

import hashlib
from textwrap import dedent
from types import SimpleNamespace

import torch

from harness.contract.audio import INDEX_FILE, SAMPLES_FILE, AudioIndex, Utterance
from harness.contract.base import Input
from harness.contract.model import Adapter, Checkpoint, ModelSpec
from harness.worker.upstreams.load import load_upstream


def noise(samples=6000, seed=0):
    """Off centre and quiet, so that waveform normalisation shows."""
    return 0.02 + 0.1 * torch.randn(1, samples, generator=torch.Generator().manual_seed(seed))


def as_input(path):
    return Input(path=path.resolve(), sha256=hashlib.sha256(bytes(path)).hexdigest())


def file_spec(family, path, **fields):
    return ModelSpec(family=family, checkpoint=Checkpoint(file=as_input(path)), **fields)


def folder_checkpoint(folder, *, has_weights=True):
    files = {file.name: as_input(file) for file in folder.iterdir()}
    return Checkpoint(folder=files, has_weights=has_weights)


def folder_spec(folder, **fields):
    return ModelSpec(family="transformers", checkpoint=folder_checkpoint(folder), **fields)


def adapter_spec(folder, source, function="build", **fields):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text("import torch\n" + dedent(source))
    adapter = Adapter(
        folder=Input(path=folder.resolve(), sha256=source), file="mine.py", function=function
    )
    return ModelSpec(family="torchaudio", adapter=adapter, **fields)


def audio_set(folder, waveforms):
    """From a mapping of ids to [1, samples]."""
    folder.mkdir()
    utterances, offset = [], 0
    for name, waveform in waveforms.items():
        samples = waveform.shape[1]
        utterances.append(Utterance(id=name, samples=samples, offset=offset, sha256=""))
        offset += samples
    torch.cat(list(waveforms.values()), dim=1).numpy().tofile(folder / SAMPLES_FILE)
    AudioIndex(utterances=utterances).write(folder / INDEX_FILE)
    return as_input(folder)


def load(spec, *waveforms, weights=True, seed=1337):
    """What the loaded model is, and its states for the waveforms joined in time."""
    torch.manual_seed(seed)
    upstream = load_upstream(spec, weights=weights)
    with torch.no_grad():
        states = [torch.cat(upstream(waveform)) for waveform in waveforms or [noise()]]
    return SimpleNamespace(
        states=torch.cat(states, dim=1),
        normalize=upstream.normalize,
        has_weights=upstream.has_weights,
        loading=upstream.loading,
        params=sum(parameter.numel() for parameter in upstream.model.parameters()),
    )


def unsettle(model):
    """Biases start at 0 and gains at 1, where a misplaced norm or a lost tensor would not show."""
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


def assert_close(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)
