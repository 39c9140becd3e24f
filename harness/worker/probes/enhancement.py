"""Speech enhancement: one mask, judged by PESQ and STOI."""

from functools import cache

from torch import Tensor

from harness.contract.probes import Example, Output, ProbeJob
from harness.worker.fitting.signals import UnmeasurableError
from harness.worker.probes.masking import Masking, spectra, synthesise
from harness.worker.probes.signal_metrics import PESQ, STOI, SpeechMetric
from harness.worker.probes.trainable import Learners


def learners(job: ProbeJob) -> Learners:
    return Enhancement(job).learners()


class Enhancement(Masking):
    def __init__(self, job: ProbeJob) -> None:
        super().__init__(job, like="se")
        self._input_value = cache(self._measure_input)

    def target(self, example: Example) -> Tensor:
        return spectra(self.stored.tracks(example), self.stft).abs().log1p()

    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        noisy, clean = target.to(predicted.device).unbind(1)
        return (predicted[:, 0] * noisy - clean).abs().sum() / len(predicted)

    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        noisy, clean = self.stored.tracks(example)
        (estimate,) = synthesise(predicted, noisy, self.stft)
        values, problems = {}, []
        for metric in (PESQ, STOI):
            if dev and metric.name != self.job.metric:
                continue
            label = metric.name.upper()
            try:
                values[f"input_{metric.name}"] = self._input_value(metric, example)
            except UnmeasurableError as reason:
                problems.append(f"No {label} for any model: {reason}.")
                continue
            try:
                values[metric.name] = metric.measure(clean.numpy(), estimate.numpy(), "estimate")
            except UnmeasurableError as reason:
                values[metric.name] = metric.lowest
                problems.append(f"Lowest {label}: {reason}.")
        return Output(id=example.id, values=values, problem=" ".join(problems) or None)

    def _measure_input(self, metric: SpeechMetric, example: Example) -> float:
        noisy, clean = self.stored.tracks(example).numpy()
        return metric.measure(clean, noisy, "input")
