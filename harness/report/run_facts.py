"""Questions about a run that several sections ask."""

from harness.analysis.score import scaled_metrics
from harness.contract.audio import SAMPLE_RATE
from harness.contract.probes import Output
from harness.corpora.profiling import STANDARD_ID
from harness.report.wording import in_giga, listed, names_by, plural
from harness.results.cost import Cost
from harness.results.quality import TrainedProbe
from harness.results.run import Environment, ModelResult, Results
from harness.results.tasks import TaskRecord, task_label
from harness.tasks.benchmark import PAPER_TASKS

UNPROVEN = "they are not shown to order models as trained probes do"


def counted(results: Results) -> list[tuple[ModelResult, Cost]]:
    return [(model, model.cost) for model in results.models if model.cost]


def probed(results: Results) -> list[tuple[ModelResult, str, TrainedProbe]]:
    return [(m, task, probe) for m in results.models for task, probe in m.probes.items()]


def seed_counts(results: Results) -> set[int]:
    """The numbers of seeds with which probes were trained. Linear probes have none."""
    return {len(model.outputs(task)) for model, task, _ in probed(results)}


def troubled_outputs(results: Results) -> list[tuple[ModelResult, str, Output]]:
    tested = (
        (m, task, seed) for m in results.models for task in m.tasks for seed in m.outputs(task)
    )
    return [(model, task, each) for model, task, seed in tested for each in seed if each.problem]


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
    return results.utterance_set.id == STANDARD_ID


def profiled_audio(results: Results) -> str:
    utterances = results.utterance_set.utterances
    seconds = sum(utterance.samples for utterance in utterances) / SAMPLE_RATE
    amount = (
        "the SUPERB Challenge's 32 utterances"
        if on_standard_utterances(results)
        else plural(len(utterances), "custom recording")
    )
    return f"{amount} ({seconds:,.2f} s)"


def has_states(results: Results) -> bool:
    """Whether its probes were linear, one for each state."""
    return any(model.layers for model in results.models)


def is_all_own(results: Results) -> bool:
    """Whether it tested only the user's own data, and so nothing of the benchmark's."""
    return bool(results.tasks) and all(record.is_own for record in results.tasks.values())


def budget(results: Results) -> list[str]:
    """A sentence, if there was one."""
    most = results.settings.max_macs
    return [f"Only states within {in_giga(most)} GMACs a clip competed."] if most else []


def scoring_tasks(results: Results) -> list[str]:
    scaled = scaled_metrics(results.tasks, results.ranking.anchors if results.ranking else {})
    return [task_label(task) for task, _ in scaled.values()]


def about_unproven(results: Results) -> str:
    """A sentence to follow another, if there are such tasks."""
    tasks = listed(task_label(task) for task, record in results.tasks.items() if record.unproven)
    return tasks and f" On {tasks}, the probes are unproven: {UNPROVEN}."


def tested_units(record: TaskRecord) -> str:
    """What its intervals and tests count as independent."""
    heard = {name: tuple(speakers) for name, speakers in record.speakers.items()}
    units = record.groups or heard
    distinct = len(set(units.values()))
    pairs = {(unit, heard.get(name)) for name, unit in units.items()}
    if distinct > 1 and heard and distinct == len(pairs) == len({who for _, who in pairs}):
        return "speakers"
    return "groups of utterances" if 1 < distinct < len(units) else "utterances"


def interval_method(results: Results) -> str:
    """What follows "95% intervals from"."""
    if results.ranking and (resamples := results.ranking.resamples):
        return f"a bootstrap over test utterances and seeds, with {resamples:,} resamples"
    units = names_by((tested_units(each), task_label(t)) for t, each in results.tasks.items())
    told = (unit + f" ({listed(tasks)})" * (len(units) > 1) for unit, tasks in units.items())
    test = f"a jackknife over the tested {listed(told)}"
    if not (seeds := seed_counts(results)):
        return test
    spread = "an assumed spread between training runs" if 1 in seeds else "the spread between seeds"
    return f"{test}, and {spread}"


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
        "left out tasks": not {task for task, _ in sizes} >= PAPER_TASKS.keys(),
        "had other training lengths or test sets": any(
            task in PAPER_TASKS and size != PAPER_TASKS[task].full_size for task, size in sizes
        ),
        "included other tasks": not results.tasks.keys() <= PAPER_TASKS.keys(),
    }
    return [departure for departure, applies in departures.items() if applies]
