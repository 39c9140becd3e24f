"""The choices that a probe made on dev."""

from harness.contract.probes import ProbeResult


def winner_at_edge(probe: ProbeResult) -> bool:
    """Whether a sweep chose its lowest or highest rate, so that a better one may lie outside."""
    rates = {trial.learning_rate for trial in probe.trials}
    return len(rates) > 1 and probe.learning_rate in (min(rates), max(rates))
