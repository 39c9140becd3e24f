"""The report's limits, and a methods paragraph that describes this run and no other."""

from collections.abc import Iterator

from harness.report import citations
from harness.report.document import Block, Citation, Methods, Paragraph, Table
from harness.report.run_facts import (
    counted,
    departures_from_paper,
    interval_method,
    label,
    on_standard_utterances,
    profiled_audio,
    seed_counts,
)
from harness.report.sections.data import sizes, source_name
from harness.report.sections.quality import quality_cell
from harness.report.task_metrics import measured
from harness.report.wording import decimal, listed, plural
from harness.results.quality import COMPARED_MODELS
from harness.results.run import Results
from harness.tasks.benchmark import PAPER_TASKS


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
    pieces = [*_cost(results), *_quality(results)]
    return [Methods(pieces), _paper_table(results)] if pieces else []


def _paper_table(results: Results) -> Table:
    metrics = measured(results)
    return Table(
        "paper",
        f"Size, cost and quality. GMACs are over {profiled_audio(results)}"
        + (f"; quality is under protocol {results.protocol}." if metrics else "."),
        (
            {
                "Model": label(model),
                "Parameters (M)": decimal(cost.params / 1e6, 2),
                "Size (MB)": decimal(cost.weight_bytes and cost.weight_bytes / 1e6, 1),
                "GMACs": decimal(cost.upstream_macs / 1e9, 1, exact=cost.exact),
                **{m.heading: quality_cell(results, m, model, interval=False) for m in metrics},
            }
            for model, cost in counted(results)
        ),
    )


def _cost(results: Results) -> Iterator[str | Citation]:
    if not counted(results):
        return
    yield f"We used minisuperb-eval {results.harness_version}, an implementation of MiniSUPERB"
    yield citations.MINISUPERB
    yield ", which is a lightweight form of SUPERB"
    yield citations.SUPERB
    yield (
        ". Cost is the number of real multiply-accumulate operations (MACs) in the matrix "
        "products, convolutions, dot products and distances of a forward pass at batch size 1, "
        f"summed over {profiled_audio(results)}"
    )
    if on_standard_utterances(results):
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
    if inexact := [model.name for model, cost in counted(results) if not cost.exact]:
        yield f" Counts for {listed(inexact, len(inexact))} are lower bounds."
    if any(model.screening and model.screening.effective_rank for model in results.models):
        yield " Checkpoints were screened with the advice of their effective rank"
        yield citations.RANKME
        yield "."


def _quality(results: Results) -> Iterator[str | Citation]:
    ranking = results.ranking
    if ranking is None:
        return
    if seeds := sorted(seed_counts(results)):
        yield (
            " Probes were trained on a learned weighted sum of each frozen model's "
            f"layer-normalised hidden states, under protocol {results.protocol}, with "
            f"{f'{seeds[0]} to ' if len(seeds) > 1 else ''}{plural(seeds[-1], 'seed')}."
        )
    else:
        yield (
            " A linear probe was fitted to each hidden state of each frozen model, and the state "
            f"was chosen without the test data, under protocol {results.protocol}."
        )
    if rounded := [model.name for model in results.models if model.bfloat16_tasks]:
        yield (
            f" Features of {listed(rounded, len(rounded))} were extracted with their large matrix "
            "products in bfloat16, after a check against float32."
        )
    for task, record in results.tasks.items():
        name = PAPER_TASKS[task].description if task in PAPER_TASKS else f"{record.kind} ({task})"
        yield f" For {name} we used "
        for index, source in enumerate(record.sources):
            yield f"{' and ' * bool(index)}{source_name(source)}"
            if citation := citations.CORPORA.get(source.corpus, ("", None))[1]:
                yield citation
        size, folds = sizes(results, task), len(record.sizes)
        yield (
            f"{': ' * bool(record.sources)}{size['train']:,} training, {size['dev']:,} dev and "
            f"{size['test']:,} test utterances{f', the last over {folds} folds' * (folds > 1)}."
        )
    if departures_from_paper(results):
        yield " This is not the full MiniSUPERB protocol, so the figures are not its paper's."
    yield (
        f" We give 95% intervals from {interval_method(results)}, and treat two models as tied "
        "unless a paired test tells them apart at the 5% level."
    )
    if not ranking.why_no_score:
        best = "compared" if ranking.anchors_from == COMPARED_MODELS else "previously measured"
        yield (
            f" Scores scale each metric from 0 (FBANK) to 1000 (the best {best} model), and are "
            "averaged within and then across tasks."
        )
