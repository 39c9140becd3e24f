"""Takes a small model through extraction and the export stage, in any family's interpreter."""

import torch

from harness.contract.base import RESULT_FILE
from harness.contract.export import ExportJob
from harness.contract.features import ExtractJob
from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import Example
from harness.worker.export.stage import export
from harness.worker.extract.stage import extract
from tests.upstreams.models import as_input, audio_set, noise

LENGTHS = [3200, 5001, 8000, 9999, 12345, 16000, 20003, 33333]


def sound(samples, seed=0):
    return noise(samples, seed) * torch.sin(torch.arange(samples) / (300 + 90 * seed))


def make_export(folder, spec, state):
    """The job's folder and result."""
    features, graph = folder / "features", folder / "graph"
    features.mkdir()
    graph.mkdir()
    audio = audio_set(folder / "audio", {str(i): sound(n, i) for i, n in enumerate(LENGTHS)})
    extraction = ExtractJob(model=spec, audio=audio, form="pooled", tuned_kernels=False)
    torch.manual_seed(extraction.seed)
    extract(extraction, features).write(features / RESULT_FILE)
    # Tuned on its own training data, so that the scores are far from even.
    everything = list(range(len(LENGTHS)))
    probe = LinearJob(
        task="made-up",
        kind="classification",
        metric="accuracy",
        features=as_input(features),
        audio=audio,
        examples=[Example(id=str(i), label="abc"[i % 3]) for i in everything],
        folds=[Fold(train=everything, dev=everything, test=everything)],
    )
    return graph, export(ExportJob(model=spec, probe=probe, state=state), graph)
