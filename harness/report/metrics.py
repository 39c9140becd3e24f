"""The metrics as readers know them."""

from dataclasses import dataclass

from harness.results.quality import Standing
from harness.results.run import ModelResult, Results


@dataclass(frozen=True)
class Metric:
    # None for the score, which spans the tasks.
    task: str | None
    name: str
    label: str
    unit: str = ""
    digits: int = 2
    higher_is_better: bool = True

    @property
    def key(self) -> str:
        return f"{self.task}_{self.name}" if self.task else self.name

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def heading(self) -> str:
        return f"{self.title} {'↑' if self.higher_is_better else '↓'}"

    def of(self, model: ModelResult) -> float | None:
        return model.tasks.get(self.task, {}).get(self.name) if self.task else model.score

    def text(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    def standings(self, results: Results) -> list[Standing]:
        return results.ranking.standings.get(self.key, []) if results.ranking else []

    def leaders(self, results: Results) -> list[Standing]:
        """The best, and those that the bootstrap cannot tell from it.

        That is fewer than share rank 1, which a chain of ties can stretch over the whole field.
        """
        standings = self.standings(results)
        return [s for s in standings if s is standings[0] or s.model in standings[0].tied_with]


SCORE = Metric(None, "score", "Score", digits=0)
WER = Metric("asr", "wer", "ASR WER", "%", higher_is_better=False)
CER = Metric("asr", "cer", "ASR CER", "%", higher_is_better=False)
ACCURACY = Metric("sid", "accuracy", "SID accuracy", "%")
PESQ = Metric("se", "pesq", "SE PESQ", digits=3)
STOI = Metric("se", "stoi", "SE STOI", "%")
SI_SDRI = Metric("ss", "si_sdri", "SS SI-SDRi", "dB")

METRICS = (SCORE, WER, CER, ACCURACY, PESQ, STOI, SI_SDRI)
# The one that each task's probe is chosen by, on dev.
MAIN_METRIC: dict[str, Metric] = {"asr": WER, "sid": ACCURACY, "se": PESQ, "ss": SI_SDRI}


def measured(results: Results) -> list[Metric]:
    return [m for m in METRICS if any(m.of(model) is not None for model in results.models)]


def headline_metrics(results: Results) -> list[Metric]:
    """The score or, failing that, one metric for each task."""
    found = measured(results)
    return [SCORE] if SCORE in found else [m for m in MAIN_METRIC.values() if m in found]


def noisy_input(results: Results, metric: Metric) -> float | None:
    """An SE metric's value with no enhancement, which is the same for every model."""
    values = (m.tasks.get("se", {}).get(f"input_{metric.name}") for m in results.models)
    return next((value for value in values if value is not None), None)
