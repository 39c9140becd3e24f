"""A live module's features, from passes in its owner's thread and on its own device."""

from contextlib import nullcontext
from pathlib import Path

import torch
from torch import Tensor, nn

from harness.contract.features import ExtractJob, ExtractResult
from harness.contract.model import Loading
from harness.worker.audio import AudioSet
from harness.worker.extract.states import Extractor
from harness.worker.extract.storing import store_features
from harness.worker.live.upstream import LiveUpstream, live_upstream
from harness.worker.progress import Report


def extract_live(module: nn.Module, job: ExtractJob, folder: Path, report: Report) -> ExtractResult:
    with (
        live_upstream(module, job.seed, normalize=bool(job.model.normalize)) as upstream,
        upstream.generators.for_torch_s_functions(),
    ):
        upstream.try_out()
        upstream.loading = Loading(remarks=_about_precision(upstream))
        extractor = _LiveExtractor(upstream, job)
        extractor.require_no_memory()
        return store_features(extractor, AudioSet(job.audio.path), folder, map, report)


class _LiveExtractor(Extractor):
    upstream: LiveUpstream

    def _run(self, waveform: Tensor) -> list[Tensor]:
        self.upstream.generators.seed_torch(self.job.seed)
        # The guard slows every operator, and the trial has shown whether this model needs it.
        guard = self.upstream.guard if self.upstream.guard.has_diverted else nullcontext()
        # What a pass leaves in a global cache under inference mode would break a later backward.
        with torch.inference_mode(False), torch.no_grad(), guard:
            states: list[Tensor] = self.upstream(waveform)
        return states


def _about_precision(upstream: LiveUpstream) -> list[str]:
    device = upstream.device.type
    autocast = [torch.get_autocast_dtype(device)] * torch.is_autocast_enabled(device)
    lower = {str(each) for each in (*upstream.types, *autocast) if each.itemsize < 4}
    return [f"It ran in {each.removeprefix('torch.')}, as it was given." for each in sorted(lower)]
