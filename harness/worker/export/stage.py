"""The export stage. It leaves the graph, and the answers to which the host will hold it."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.contract.base import RESULT_FILE
from harness.contract.export import (
    EXPORTER,
    INPUT,
    ONNX_FILE,
    OUTPUT,
    ExportJob,
    ExportResult,
    check_file,
)
from harness.contract.features import ExtractResult
from harness.contract.probes import Example
from harness.errors import HarnessError
from harness.tasks.kinds import KINDS
from harness.worker.extract.states import normalise, pool
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.fitting.threads import set_up_thread
from harness.worker.linear.probe import FinalFitter, FinalProbe
from harness.worker.upstreams.huggingface.spectral import Voxtral, Whisper
from harness.worker.upstreams.load import load_upstream
from harness.worker.upstreams.upstream import Upstream, noise

_CHECKED_CLIPS = 7
# An odd length, which no model treats as special.
_TRACED_SAMPLES = 30_011


class _Encoder(nn.Module):
    """The exporter leaves out whatever the state does not depend on, such as later blocks."""

    def __init__(self, upstream: Upstream, state: int) -> None:
        super().__init__()
        self.upstream, self._state = upstream, state

    def forward(self, waveform: Tensor) -> Tensor:
        state: Tensor = self.upstream(waveform)[self._state]
        return state.float()


class _Head(nn.Module):
    """Puts the state in the form in which it was stored, and scores that."""

    def __init__(self, job: ExportJob, probe: FinalProbe) -> None:
        super().__init__()
        extracted = ExtractResult.read(job.probe.features.path / RESULT_FILE)
        self._scale, self._layers = torch.tensor([extracted.scales[job.state]]), extracted.layers
        self._probe, self._pooled = probe, KINDS[job.probe.kind].pooled

    def forward(self, state: Tensor) -> Tensor:
        if self._pooled:
            return self._probe.scores(pool(state, self._scale))
        return self._probe.scores(normalise(state, self._scale, self._layers))


@torch.no_grad()
def export(job: ExportJob, folder: Path) -> ExportResult:
    if not find_spec(EXPORTER):
        raise HarnessError(
            f"This Python lacks {EXPORTER}, which torch's exporter needs.",
            "Install it, or use --runtime venv.",
        )
    from harness.worker.export import graphs, tracing

    set_up_thread()
    stored, progress = Stored(job.probe), SharedProgress("exporting", 3)
    build = resolve_name(KINDS[job.probe.kind].learners["linear"].entry_point)
    fitter: FinalFitter = build(job.probe, stored, progress)
    probe = fitter.fit_all(job.state)
    progress.add(1)

    torch.manual_seed(job.seed)  # Random weights must be drawn as they were for the features.
    upstream = load_upstream(job.model, weights=True)
    encoder, head = _Encoder(upstream, job.state), _Head(job, probe)
    waveform = noise(_TRACED_SAMPLES)
    traced = tracing.trace(encoder, waveform)
    progress.add(1)
    model = tracing.as_onnx(traced)
    front_end = getattr(upstream.model, "front_end", None)
    # Only these hear each window by itself.
    if isinstance(front_end, Whisper) and not isinstance(front_end, Voxtral):
        model = graphs.over_windows(model, front_end.span)
    graphs.append(model, tracing.as_onnx(tracing.trace(head, encoder(waveform))))
    graphs.save(model, folder / ONNX_FILE)
    progress.add(1)

    checks = list(_own_answers(job, stored, probe))
    speech = torch.cat([clip for clip, _ in checks], dim=1)
    for samples in tracing.lengths_on_other_paths(traced):
        clip = speech[:, torch.arange(samples) % speech.shape[1]]
        # The model itself may not take that length.
        with suppress(Exception):
            if (scores := head(encoder(clip))).isfinite().all():
                checks.append((clip, scores))
        progress.add(0)
    for number, (clip, scores) in enumerate(checks):
        arrays: dict[str, Any] = {INPUT: clip.numpy(), OUTPUT: scores.numpy()}
        np.savez(folder / check_file(number), **arrays)
    return ExportResult(classes=probe.classes, checks=len(checks))


def _own_answers(
    job: ExportJob, stored: Stored, probe: FinalProbe
) -> Iterator[tuple[Tensor, Tensor]]:
    """Clips from the shortest to the longest, and their scores from the features in the store."""
    clips = dict.fromkeys(clip for each in job.probe.examples for clip in each.clips)
    examples = sorted((Example(id=clip) for clip in clips), key=stored.samples)
    for place in np.unique(np.linspace(0, len(examples) - 1, _CHECKED_CLIPS).round()):
        example = examples[int(place)]
        is_pooled = KINDS[job.probe.kind].pooled
        states = stored.pooled[stored.position(example)] if is_pooled else stored.states(example)
        yield stored.tracks(example)[:1], probe.scores(states[None, job.state].float())
