"""Questions about a run that several sections ask."""

from harness.contract.audio import SAMPLE_RATE
from harness.report.wording import plural
from harness.results.cost import Cost
from harness.results.quality import Probe
from harness.results.run import Environment, ModelResult, Results

# Updates and test utterances in the released recipe.
FULL_SIZE: dict[str, tuple[int, int]] = {
    "asr": (20_000, 2_620),
    "sid": (20_000, 8_251),
    "se": (10_000, 824),
    "ss": (15_000, 3_000),
}


def counted(results: Results) -> list[tuple[ModelResult, Cost]]:
    return [(model, model.cost) for model in results.models if model.cost]


def probed(results: Results) -> list[tuple[ModelResult, str, Probe]]:
    return [(m, task, probe) for m in results.models for task, probe in m.probes.items()]


def environments(model: ModelResult) -> list[Environment]:
    """Each job's or, with no jobs on record, that of profiling."""
    return [job.environment for job in model.jobs] or list(filter(None, [model.environment]))


def colour(results: Results, model: ModelResult) -> int:
    return next(index for index, other in enumerate(results.models) if other is model)


def label(model: ModelResult) -> str:
    """The name to put beside a quality figure, so that a control never passes for a model."""
    return f"{model.name} (random)" if model.random_weights else model.name


def named(results: Results, name: str) -> ModelResult:
    return next(model for model in results.models if model.name == name)


def on_standard_utterances(results: Results) -> bool:
    return results.utterance_set.id == "superb-32"


def profiled_audio(results: Results) -> str:
    utterances = results.utterance_set.utterances
    seconds = sum(utterance.samples for utterance in utterances) / SAMPLE_RATE
    amount = (
        "the SUPERB Challenge's 32 utterances"
        if on_standard_utterances(results)
        else plural(len(utterances), "custom recording")
    )
    return f"{amount} ({seconds:,.2f} s)"


def departures_from_paper(results: Results) -> list[str]:
    """How the probes differed from the full recipe. A suite's name alone proves nothing."""
    settings = results.settings
    if settings.suite != "minisuperb":
        return [f"ran the {settings.suite} suite"]
    sizes = {(task, (p.training.updates, p.split_sizes["test"])) for _, task, p in probed(results)}
    departures = {
        f"trained on {100 * settings.fraction:g}% of the data": settings.fraction != 1,
        "swept the learning rate": any(
            len(probe.training.learning_rates) > 1 for _, _, probe in probed(results)
        ),
        "left out tasks": len({task for task, _ in sizes}) < len(FULL_SIZE),
        "had other training lengths or test sets": not sizes <= FULL_SIZE.items(),
    }
    return [departure for departure, applies in departures.items() if applies]
