"""The report's limits, and a methods paragraph that describes this run and no other."""

from collections.abc import Iterator

from harness.report import citations
from harness.report import run_facts as facts
from harness.report.document import Block, Citation, Methods, Paragraph, Row, Table
from harness.report.entries import entries, is_costed_per_clip, legend
from harness.report.sections import quality
from harness.report.sections.data import folds, source_name
from harness.report.task_metrics import MARKS, deciding, measured
from harness.report.wording import decimal, listed, plural
from harness.results.quality import COMPARED_MODELS
from harness.results.run import ModelResult, Results
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.kinds import KINDS


def limits(results: Results) -> Iterator[Block]:
    utterances = plural(len(results.utterance_set.utterances), "utterance")
    yield Paragraph(
        f"A count over {utterances} is a proxy for other audio: where a model has attention, its "
        "cost per second grows with the utterance's length."
    )
    yield Paragraph(
        "MACs are not latency. They ignore memory traffic, element-wise work and parallelism, so "
        "models of equal MACs can run at different speeds. The --latency option measures speed."
    )
    if results.ranking:
        yield Paragraph(
            "Quality is what small probes learn from frozen features on one set of data. The "
            "intervals are not corrected for the number of comparisons."
        )


def blocks(results: Results) -> list[Block]:
    pieces = list(filter(None, [*_cost(results), *_quality(results)]))
    return [Methods(pieces), _paper_table(results)] if pieces else []


def _paper_table(results: Results) -> Table:
    if not facts.has_states(results):
        figures = {row["Model"]: row for row in quality.rows(results, measured(results))}
        blank = dict.fromkeys(metric.heading for metric in measured(results))
        rows: list[Row] = [
            {"Model": facts.label(model), **blank, **figures.get(facts.label(model), {})}
            | {"GMACs": decimal(cost.upstream_macs / 1e9, 1, exact=cost.exact), **_size(model)}
            for model, cost in facts.counted(results)
        ]
        marks = f" Quality is under protocol {results.protocol}, {MARKS}" * bool(figures)
        return Table("paper", legend(results, []) + marks, rows)
    metrics = deciding(results)
    shown = [entry for metric in metrics for entry in entries(results, metric.brief)]
    rows = [
        {"Metric": entry.metric.heading if metrics[1:] else None}
        | {**entry.row("Value" if metrics[1:] else entry.metric.heading), **_size(entry.model)}
        for entry in shown
    ]
    sizes = f"Parameters and size are the whole model's.{facts.about_unproven(results)}"
    return Table("paper", f"Test results, {MARKS} {legend(results, shown)} {sizes}", rows)


def _size(model: ModelResult) -> Row:
    params, size = (model.cost.params, model.cost.weight_bytes) if model.cost else (None, None)
    return {
        "Parameters (M)": decimal(params and params / 1e6, 2),
        "Size (MB)": decimal(size and size / 1e6, 1),
    }


def _cost(results: Results) -> Iterator[str | Citation]:
    if not facts.counted(results):
        return
    yield f"We used minisuperb-eval {results.harness_version}, an implementation of MiniSUPERB"
    yield citations.MINISUPERB
    yield ", which is a lightweight form of SUPERB"
    yield citations.SUPERB
    yield (
        ". Cost is the number of real multiply-accumulate operations (MACs) in the matrix "
        "products, convolutions, dot products and distances of a forward pass at batch size 1, "
    )
    if facts.has_states(results):
        yield "up to the hidden state that a probe reads, "
    if is_costed_per_clip(results):
        yield "averaged over each task's test utterances"
    else:
        yield f"summed over {facts.profiled_audio(results)}"
    if facts.on_standard_utterances(results) and not is_costed_per_clip(results):
        yield ", which the Challenge"
        yield citations.CHALLENGE
        yield " took from LibriSpeech test-clean"
        yield citations.LIBRISPEECH
    yield (
        ". MACs were counted from the operators that PyTorch executed, and checked against a "
        "second total kept by the profiler of DeepSpeed"
    )
    yield citations.DEEPSPEED
    yield (
        ", to which the harness reports each call. That total uses DeepSpeed's formulas for linear "
        "layers, convolutions, matrix products and scaled dot-product attention, and the harness's "
        "own for multi-head attention, recurrent layers and other contractions; any other work was "
        "counted once."
    )
    if inexact := [model.name for model, cost in facts.counted(results) if not cost.exact]:
        yield f" Counts for {listed(inexact, len(inexact))} are lower bounds."
    if any(model.screening and model.screening.effective_rank for model in results.models):
        yield " Checkpoints were screened with the advice of their effective rank"
        yield citations.RANKME
        yield "."


def _quality(results: Results) -> Iterator[str | Citation]:
    ranking = results.ranking
    if ranking is None:
        return
    if seeds := sorted(facts.seed_counts(results)):
        yield (
            " Probes were trained on a learned weighted sum of each frozen model's "
            f"layer-normalised hidden states, under protocol {results.protocol}, with "
            f"{f'{seeds[0]} to ' if len(seeds) > 1 else ''}{plural(seeds[-1], 'seed')}."
        )
    else:
        yield (
            " A linear probe was fitted to each hidden state of each frozen model, under protocol "
            f"{results.protocol}. Each fold tested the state with the least loss on its dev part."
        )
    yield from (f" {sentence}" for sentence in facts.budget(results))
    if rounded := [model.name for model in results.models if model.bfloat16_tasks]:
        yield (
            f" Features of {listed(rounded, len(rounded))} were extracted with their large matrix "
            "products in bfloat16, after a check against float32."
        )
    for task in results.tasks:
        yield from _task(results, task)
    yield facts.about_unproven(results)
    if facts.departures_from_paper(results) and not facts.is_all_own(results):
        yield " This is not the full MiniSUPERB protocol, so the figures are not its paper's."
    yield (
        f" We give 95% intervals from {facts.interval_method(results)}, and treat two models as "
        "tied unless a paired test tells them apart at the 5% level."
    )
    doubted = (t for m in results.models for t in m.tasks if m.not_shown_to_learn(t))
    if results.analysis_revision >= 3 and any(results.tasks[task].is_own for task in doubted):
        yield " Where a probe was not shown to beat chance, its interval was widened to reach that."
    if results.choice:
        yield (
            " For each task we name the cheapest model and state that could not be told from the "
            "best on dev, and was close to it there."
        )
    if not ranking.why_no_score and len(results.tasks) > 1:
        best = "compared" if ranking.anchors_from == COMPARED_MODELS else "previously measured"
        yield (
            f" Scores scale each metric from 0 (FBANK) to 1000 (the best {best} model), and are "
            f"averaged within and then across {listed(facts.scoring_tasks(results))}."
        )


def _task(results: Results, task: str) -> Iterator[str | Citation]:
    record, sizes = results.tasks[task], folds(results, task)
    kind = KINDS[record.kind]
    name = PAPER_TASKS[task].description if task in PAPER_TASKS else f"{record.kind} ({task})"
    yield f" For {name} we used {'the data of our suite' * (not record.sources)}"
    for index, source in enumerate(record.sources):
        yield f"{' and ' * bool(index)}{source_name(source)}"
        if citation := citations.CORPORA.get(source.corpus, ("", None))[1]:
            yield citation
    train, dev, test = (
        _span([fold[split] for fold in sizes]) for split in ("train", "dev", "test")
    )
    counts = f"{train} training utterances, and {dev} dev and {test} test {kind.tested}"
    split = f"There were {counts}."
    if len(sizes) > 1:
        tested = sum(fold["test"] for fold in sizes)
        split = f"Each of {len(sizes)} folds had {counts}; figures pool all {tested:,} tested."
    yield " ".join(filter(None, [".", record.method, split]))
    # Earlier schemas had their own probes, which today's words may not describe.
    if results.schema_version >= 3 and (probe := kind.learners[record.probing].description):
        yield f" The probe was {probe}."


def _span(numbers: list[int]) -> str:
    return " to ".join(f"{number:,}" for number in sorted({min(numbers), max(numbers)}))
