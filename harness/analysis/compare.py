"""Several runs as one comparison. Only like is ranked with like."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.analysis.anchors import recorded_anchors
from harness.analysis.derive import derive
from harness.analysis.places import places
from harness.basics.bundled import data_rows
from harness.contract.audio import Length
from harness.contract.base import Record
from harness.contract.features import UtteranceFeatures
from harness.contract.probes import Output
from harness.results.run import ModelResult, Results
from harness.results.tasks import TaskRecord, neutral
from harness.tasks.measures import without_text

# With fewer, even a perfect correlation is too likely by chance: 1 in 24 for four models.
MIN_SPEARMAN_MODELS = 5

LabelledResults = tuple[str, Results]


@dataclass(frozen=True)
class Spearman:
    rho: float
    # The models in both rankings, by their published names.
    models: list[str]


@dataclass(frozen=True)
class Group:
    """Runs with one protocol and one set of profiled utterances, merged."""

    results: Results
    spearman: Spearman | None
    runs: list[str]


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]


def compare(runs: list[LabelledResults]) -> Comparison:
    """Each run comes with a label, which tells apart models of the same name."""
    alike: dict[tuple[str | None, str], list[LabelledResults]] = defaultdict(list)
    for label, results in runs:
        members = alike[results.protocol, results.utterance_set.id]
        if all(results != member for _, member in members):
            members.append((label, results))
    groups = []
    for members in alike.values():
        merged = _merge(members)
        groups.append(Group(merged, spearman(merged.models), [label for label, _ in members]))
    return Comparison(groups)


def _merge(runs: list[LabelledResults]) -> Results:
    if len(runs) == 1:
        return _placed_anew(derive(runs[0][1]))
    if plain := next((run for _, run in runs if not run.settings.include_private), None):
        runs = [(label, _as_private_as(run, plain)) for label, run in runs]
    latest = max((results for _, results in runs), key=lambda results: results.created.timestamp())
    budgets = [results.settings.max_macs or 0 for _, results in runs]
    budget = max(budgets) if all(budgets) else None
    merged = latest.model_copy(
        update={
            "settings": latest.settings.model_copy(update={"max_macs": budget}),
            "schema_version": Results.model_fields["schema_version"].default,
            "command": ["harness", "compare", *(label for label, _ in runs)],
            "models": _named_apart(_with_one_fbank(runs)),
            "ranking": None,
            # The fullest record of each task: schema 1 knew no speakers.
            "tasks": {
                task: record
                for _, results in sorted(runs, key=lambda run: run[1].schema_version)
                for task, record in results.tasks.items()
            },
        }
    )
    first, *others = (recorded_anchors(results) for _, results in runs)
    shared = first and all(other and other.contents == first.contents for other in others)
    return _placed_anew(derive(merged, first if shared else None))


def _as_private_as(results: Results, plain: Results) -> Results:
    """A run with real names sat the same test as one without, which a comparison must not name."""
    if not results.settings.include_private:
        return results

    def outputs(task: str, named: list[Output]) -> list[Output]:
        record = results.tasks[task]
        return [_unnamed(each, record) for each in named] if record.is_own else named

    numbers = dict(zip(_by_length(results), _by_length(plain), strict=True))

    def numbered(utterances: Sequence[Length | UtteranceFeatures]) -> list[Record]:
        return [each.model_copy(update={"id": numbers[each.id]}) for each in utterances]

    def unnamed(model: ModelResult) -> ModelResult:
        linear = {
            task: probe.model_copy(update={"outputs": outputs(task, probe.outputs)})
            for task, probe in model.linear_probes.items()
        }
        trained = {}
        for task, probe in model.probes.items():
            trials = [
                trial.model_copy(update={"outputs": trial.outputs and outputs(task, trial.outputs)})
                for trial in probe.trials
            ]
            trained[task] = probe.model_copy(update={"trials": trials})
        cost, features = model.cost, model.features
        return model.model_copy(
            update={
                "linear_probes": linear,
                "probes": trained,
                "cost": cost and cost.model_copy(update={"utterances": numbered(cost.utterances)}),
                "features": features
                and features.model_copy(update={"per_utterance": numbered(features.per_utterance)}),
            }
        )

    settings = results.settings.model_copy(update={"include_private": False})
    models = list(map(unnamed, results.models))
    shared = {"tasks": plain.tasks, "utterance_set": plain.utterance_set}
    return results.model_copy(update={"settings": settings, "models": models, **shared})


def _by_length(results: Results) -> list[str]:
    """The ids of the profiled recordings. Two sets of one id have the same lengths."""
    utterances = results.utterance_set.utterances
    return [each.id for each in sorted(utterances, key=lambda u: (u.samples, u.sha256 or ""))]


def _unnamed(output: Output, record: TaskRecord) -> Output:
    output = without_text(output) if record.kind == "recognition" else output
    names = output.model_dump(include={"id", "reference", "hypothesis"}, exclude_none=True)
    return output.model_copy(update={field: neutral(name) for field, name in names.items()})


def _placed_anew(results: Results) -> Results:
    """A checkpoint's place was among those of its own run."""
    field = [model.name for model in results.models if model.screening and model.screening.position]
    found = places(results, field)
    models = [
        model.model_copy(
            update={"screening": model.screening.model_copy(update={"position": found[model.name]})}
        )
        if model.screening and model.name in found
        else model
        for model in results.models
    ]
    return results.model_copy(update={"models": models})


def _with_one_fbank(runs: list[LabelledResults]) -> list[tuple[str, ModelResult]]:
    models = [(label, model) for label, results in runs for model in results.models]
    fbanks = [entry for entry in models if entry[1].zero_point]
    fullest = max(fbanks, key=lambda entry: _fullness(entry[1]), default=None)
    return [entry for entry in models if entry is fullest or not entry[1].zero_point]


def _fullness(model: ModelResult) -> tuple[int, bool, bool]:
    has_costs = any(probe.state_macs for probe in model.linear_probes.values())
    return len(model.tasks), model.status == "ok", has_costs


def _named_apart(models: list[tuple[str, ModelResult]]) -> list[ModelResult]:
    uses = Counter(model.name for _, model in models)
    taken, named = set(uses), []
    for label, model in models:
        name, copy = model.name, 1
        while uses[model.name] > 1 and name in taken:
            name = f"{model.name} ({label})" if copy == 1 else f"{model.name} ({label}, {copy})"
            copy += 1
        taken.add(name)
        cut_from = model.cut_from and model.cut_from + name.removeprefix(model.name)
        named.append(model.model_copy(update={"name": name, "cut_from": cut_from}))
    return named


def published_scores() -> dict[str, int]:
    """The SUPERB Challenge's public-set scores. For comparison only."""
    return {row["model"]: int(row["superb_challenge"]) for row in data_rows("scores.csv")}


def spearman(models: list[ModelResult]) -> Spearman | None:
    """A model that was run more than once counts once, with its mean score."""
    published = published_scores()
    scores: dict[str, list[float]] = defaultdict(list)
    for model in models:
        name = model.published.name if model.published else None
        is_itself = not model.random_weights and model.zero_point == (name == "FBANK")
        if name in published and model.score is not None and is_itself:
            scores[name].append(model.score)
    if len(scores) < MIN_SPEARMAN_MODELS:
        return None
    from scipy.stats import spearmanr  # Slow to import, and every report imports this module.

    rho = spearmanr([fmean(own) for own in scores.values()], [published[n] for n in scores])
    return Spearman(float(rho.statistic), list(scores))
