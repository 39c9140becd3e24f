"""Source separation: a mask for each of two speakers, in either order."""

from itertools import permutations

import torch
from torch import Tensor

from harness.contract.probes import Example, Output, ProbeJob
from harness.worker.fitting.signals import UnmeasurableError, require_sound, si_sdr_improvement
from harness.worker.probes.masking import Masking, spectra, synthesise
from harness.worker.probes.trainable import Learners


def learners(job: ProbeJob) -> Learners:
    return Separation(job, like="ss").learners()


class Separation(Masking):
    def target(self, example: Example) -> Tensor:
        tracks = spectra(self.stored.tracks(example), self.stft)
        mixed, sources = tracks[:, :1], tracks[:, 1:]
        # |S| cos(angle X - angle S), with no trigonometry. A zero bin's angle is 0.
        in_phase = (sources * torch.where(mixed == 0, 1, mixed.sgn()).conj()).real
        return torch.cat([mixed.abs(), in_phase.clamp(min=0)], dim=1).log1p()

    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        target = target.to(predicted.device)
        estimates, sources = predicted * target[:, :1], target[:, 1:].unbind(1)
        errors = [
            (estimates - torch.stack(order, dim=1)).square().sum()
            for order in permutations(sources)
        ]
        return torch.stack(errors).min() / (len(sources) * len(predicted))

    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        tracks = self.stored.tracks(example)
        mixture, sources = tracks[0].numpy(), tracks[1:].numpy()
        try:
            for source in sources:
                require_sound(source, "reference")
            require_sound(mixture, "input")
        except UnmeasurableError as reason:
            return Output(id=example.id, problem=f"No SI-SDRi for any model: {reason}.")
        estimates = synthesise(predicted, tracks[0], self.stft).numpy()
        values = {"si_sdri": si_sdr_improvement(sources, mixture, estimates)}
        try:
            for estimate in estimates:
                require_sound(estimate, "estimate")
        except UnmeasurableError as reason:
            return Output(id=example.id, values=values, problem=f"Lowest SI-SDR: {reason}.")
        return Output(id=example.id, values=values)
