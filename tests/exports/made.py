"""Takes a small model through extraction and the export stage, in any family's interpreter."""

import re
import subprocess
from itertools import combinations
from pathlib import Path

import torch

from harness.contract.base import RESULT_FILE
from harness.contract.export import ExportJob
from harness.contract.features import ExtractJob
from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import DIFFERENT, SAME, Example
from harness.tasks.kinds import KINDS
from harness.worker.export.stage import export
from harness.worker.extract.stage import extract
from tests.upstreams.models import as_input, audio_set, noise

LENGTHS = [3200, 5001, 8000, 9999, 12345, 16000, 20003, 33333]


def sound(samples, seed=0):
    return noise(samples, seed) * torch.sin(torch.arange(samples) / (300 + 90 * seed))


def make_export(folder, spec, state, kind="classification"):
    """The job's folder and result."""
    features, graph = folder / "features", folder / "graph"
    features.mkdir()
    graph.mkdir()
    audio = audio_set(folder / "audio", {str(i): sound(n, i) for i, n in enumerate(LENGTHS)})
    extraction = ExtractJob(model=spec, audio=audio, form="pooled", tuned_kernels=False)
    torch.manual_seed(extraction.seed)
    extract(extraction, features).write(features / RESULT_FILE)
    examples, fold = _task(kind)
    probe = LinearJob(
        task="made-up",
        kind=kind,
        metric=KINDS[kind].learners["linear"].metrics[0],
        features=as_input(features),
        audio=audio,
        examples=examples,
        folds=[fold],
    )
    return graph, export(ExportJob(model=spec, probe=probe, state=state), graph)


def _task(kind):
    """Dev is the training data, so that the probe is far from answering all clips alike."""
    clips = list(range(len(LENGTHS)))
    examples = [Example(id=str(each), label=str(each % 3)) for each in clips]
    if kind != "verification":
        return examples, Fold(train=clips, dev=clips, test=clips)
    verdicts = {(a, b): DIFFERENT if (a - b) % 3 else SAME for a, b in combinations(clips, 2)}
    examples += [
        Example(id=f"{a}+{b}", label=verdict, pair=(str(a), str(b)))
        for (a, b), verdict in verdicts.items()
    ]
    trials = list(range(len(clips), len(examples)))
    return examples, Fold(train=clips, dev=trials, test=trials)


def run_readme(folder, text):
    """The words that its lines print, in a Python without torch."""
    (lines,) = re.findall(r"(?s)```python\n(.*)```", text)
    assert set(re.findall(r"import (\w+)", lines)) == {"json", "wave", "numpy", "onnxruntime"}
    python = Path(__file__).parents[2] / ".venv" / "bin" / "python"
    return subprocess.check_output([python, "-c", lines], cwd=folder, text=True).split()
