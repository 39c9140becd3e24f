"""The probes' results, and the score that follows from them."""

from harness.contract.base import Record
from harness.contract.linear import LinearResult
from harness.contract.probes import ProbeResult, Training

SCORE = "score"
COMPARED_MODELS = "compared models"


class Provenance(Record):
    # The key of the features that it read, which tasks may share, and their number of utterances.
    extraction: str
    extracted_utterances: int
    # Names the recipe and the data. Only equal ids can be compared.
    protocol: str


class TrainedProbe(Provenance, ProbeResult):
    training: Training
    # Utterances in train, dev and test.
    split_sizes: dict[str, int]

    @property
    def winner_at_edge(self) -> bool:
        """Whether a sweep chose its lowest or highest rate, so that a better may lie outside."""
        rates = {trial.learning_rate for trial in self.trials}
        return len(rates) > 1 and self.learning_rate in (min(rates), max(rates))


class LinearProbe(Provenance, LinearResult):
    # Whether its extraction was free to use it. `precision` says if that came about.
    tried_bfloat16: bool = False
    # For each state, the MACs up to it on all the tested clips. Empty before schema 3.
    state_macs: list[int] = []
    # Their number, where the outputs are of trials and not of clips.
    costed_clips: int | None = None
    # With --latency, that of the model cut at each state.
    state_real_time_factors: list[float] = []


class Interval(Record):
    """At 95%."""

    low: float
    high: float


class Layers(Record):
    """A task's deciding metric on each state."""

    metric: str
    test: list[float]
    intervals: list[Interval]
    # The state that most folds chose on dev. The task's own figures follow each fold's choice.
    chosen: int
    # For each state, the mean over the tested clips. Empty before schema 3.
    macs_per_clip: list[float] = []


class Choice(Record):
    """The cheapest model and state that dev cannot tell from the best, with its test figure."""

    model: str
    state: int
    macs_per_clip: float
    metric: str
    value: float
    interval: Interval
    # Those that were best on dev.
    best_model: str
    best_state: int
    # At 95%, how much worse it may be than whichever is truly the best, in the metric's unit.
    may_be_worse_by: float
    # Of the model cut at that state, with --latency.
    real_time_factor: float | None = None


class Subgroup(Record):
    """A task's deciding metric on the utterances that have one value of --by."""

    utterances: int
    value: float
    # None for a single utterance, or where nearly all the weight is one unit's.
    interval: Interval | None


class Standing(Record):
    model: str
    value: float
    interval: Interval
    # 1 more than the number of models that are clearly better.
    rank: int
    # The models that cannot be told from this one.
    tied_with: list[str] = []


class Anchor(Record):
    zero: float
    best: float
    # None if no model is better than the zero point.
    best_model: str | None


class Ranking(Record):
    """Metrics are named task_metric, as in asr_wer. Standings of the score go under "score"."""

    # Best first.
    standings: dict[str, list[Standing]]
    anchors: dict[str, Anchor]
    # COMPARED_MODELS, or the name of the anchors file.
    anchors_from: str
    why_no_score: str | None
    # Whole sentences on what the score leaves out, and why.
    left_out: list[str] = []
    # Only in analysis revision 1, whose intervals came from a bootstrap over utterances.
    resamples: int | None = None


class EvaluationCost(Record):
    mini_macs: int
    full_macs: int
