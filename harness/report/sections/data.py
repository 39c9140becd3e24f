"""The data behind every quality figure."""

from collections.abc import Iterator

from harness.report.citations import CORPORA
from harness.report.document import Block, Paragraph, Row, Table
from harness.report.run_facts import label
from harness.report.wording import count, listed
from harness.results.run import Results
from harness.results.tasks import Source, TaskRecord, task_label

# With more classes, a matrix is too wide to read, and only its cells that are not 0 are listed.
MOST_COLUMNS = 20


def source_name(source: Source) -> str:
    name = CORPORA[source.corpus][0] if source.corpus in CORPORA else source.corpus
    return f"{name} ({source.part})" if source.part else name


def folds(results: Results, task: str) -> list[dict[str, int]]:
    """Each one's utterances in train, dev and test."""
    trained = [model.probes[task].split_sizes for model in results.models if task in model.probes]
    return results.tasks[task].sizes or trained[:1]


def blocks(results: Results) -> Iterator[Block]:
    yield Table(
        "data",
        "Each task's utterances, or trials. Train, dev and test are the first fold's.",
        (_row(results, task, record) for task, record in results.tasks.items()),
    )
    for task, record in results.tasks.items():
        if record.method:
            yield Paragraph(f"{task_label(task)}: {record.method}")
    yield Table(
        "classes",
        "Utterances in each class.",
        (
            {"Task": task, "Class": name, "Utterances": count(size)}
            for task, record in results.tasks.items()
            for name, size in record.classes.items()
        ),
        folded=True,
    )
    for number, (task, record) in enumerate(results.tasks.items(), 1):
        caption = f"Confusion matrix of {task}: the answers for each true class, over all seeds."
        yield Table(f"confusion-{number}", caption, _confusions(results, task, record), folded=True)


def _row(results: Results, task: str, record: TaskRecord) -> Row:
    speakers = {speaker for heard in record.speakers.values() for speaker in heard}
    sizes = folds(results, task)
    unrecorded = f"not recorded; see suite {results.settings.suite}"
    return {
        "Task": task_label(task),
        "Kind": record.kind,
        "Corpus": listed(map(source_name, record.sources)) or unrecorded,
        "Folds": count(len(sizes)),
        **{split.title(): count(size) for split, size in sizes[0].items()},
        "Tested in all": count(sum(fold["test"] for fold in sizes) if sizes[1:] else None),
        "Speakers in test": count(len(speakers) or None),
    }


def _confusions(results: Results, task: str, record: TaskRecord) -> Iterator[Row]:
    for model in results.models:
        for true, answers in model.confusions.get(task, {}).items():
            start = {"Model": label(model), "True class": true}
            if len(record.classes) <= MOST_COLUMNS:
                yield {**start, **{f"as {c}": count(answers.get(c, 0)) for c in record.classes}}
            else:
                yield from (
                    {**start, "Answer": a, "Utterances": count(n)} for a, n in answers.items()
                )
