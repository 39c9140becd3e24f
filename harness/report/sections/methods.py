"""The report's limits, and a methods paragraph that describes this run and no other."""

from collections.abc import Iterator

from harness.report import citations
from harness.report.document import Citation, Methods, Paragraph, Section
from harness.report.run_facts import (
    counted,
    departures_from_paper,
    on_standard_utterances,
    probed,
    profiled_audio,
)
from harness.report.wording import listed, plural
from harness.results.quality import COMPARED_MODELS
from harness.results.run import Results
from harness.tasks.benchmark import PAPER_TASKS

TASK_NAMES: dict[str, str] = {
    "asr": "speech recognition",
    "sid": "speaker identification",
    "se": "speech enhancement",
    "ss": "source separation",
}


def limits_section(results: Results) -> Section:
    utterances = plural(len(results.utterance_set.utterances), "utterance")
    limits = [
        f"A count over {utterances} is a proxy for other audio: where a model has attention, its "
        "cost per second grows with the utterance's length.",
        "MACs are not latency. They ignore memory traffic, element-wise work and parallelism, so "
        "models of equal MACs can run at different speeds. The --latency option measures speed.",
    ]
    if probed(results):
        limits.append(
            "Quality is what small probes learn from frozen features on one set of data. With one "
            "seed, the intervals leave out the variation between training runs."
        )
    return Section("limits", "Limits", map(Paragraph, limits))


def methods_section(results: Results) -> Section:
    pieces = [*_cost(results), *_quality(results)]
    return Section("methods", "Methods and citations", [Methods(pieces)] if pieces else [])


def _cost(results: Results) -> Iterator[str | Citation]:
    if not counted(results):
        return
    yield f"We used minisuperb-eval {results.harness_version}, an implementation of MiniSUPERB"
    yield citations.MINISUPERB
    yield ", which is a lightweight form of SUPERB"
    yield citations.SUPERB
    yield (
        ". Cost is the number of multiply-accumulate operations (MACs) in the matrix products and "
        f"convolutions of a forward pass at batch size 1, summed over {profiled_audio(results)}"
    )
    if on_standard_utterances(results):
        yield ", which the Challenge"
        yield citations.CHALLENGE
        yield " took from LibriSpeech test-clean"
        yield citations.LIBRISPEECH
    yield ". MACs were counted with the profiler of DeepSpeed"
    yield citations.DEEPSPEED
    yield ", extended to the layers that it misses, and checked by an operator-level count."
    if inexact := [model.name for model, cost in counted(results) if not cost.exact]:
        yield f" Counts for {listed(inexact, len(inexact))} are lower bounds."
    if any(model.screening and model.screening.effective_rank for model in results.models):
        yield " Checkpoints were screened with the advice of their effective rank"
        yield citations.RANKME
        yield "."


def _quality(results: Results) -> Iterator[str]:
    ranking = results.ranking
    if ranking is None:
        return
    tasks = [
        TASK_NAMES[t] for t in PAPER_TASKS if any(t in model.probes for model in results.models)
    ]
    seeds = sorted({len({trial.seed for trial in p.trials}) for _, _, p in probed(results)})
    yield (
        f" Probes for {listed(tasks)} were trained on a learned weighted sum of each frozen "
        f"model's layer-normalised hidden states, under protocol {results.protocol}, with "
        f"{f'{seeds[0]} to ' if len(seeds) > 1 else ''}{plural(seeds[-1], 'seed')}."
    )
    if departures_from_paper(results):
        yield " This is not the full MiniSUPERB protocol, so the figures are not its paper's."
    yield (
        f" We give 95% intervals from a paired bootstrap with {ranking.resamples:,} resamples, and "
        "treat models that it cannot separate as tied."
    )
    if not ranking.why_no_score:
        best = "compared" if ranking.anchors_from == COMPARED_MODELS else "previously measured"
        yield (
            f" Scores scale each metric from 0 (FBANK) to 1000 (the best {best} model), and are "
            "averaged within and then across tasks."
        )
