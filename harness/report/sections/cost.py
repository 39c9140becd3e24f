"""Where the MACs go."""

from collections.abc import Iterator

from harness.contract.audio import BUCKETS, SAMPLE_RATE
from harness.report.charts.axis import linear_axis
from harness.report.charts.plot import Plot, Series
from harness.report.charts.rows import shares
from harness.report.document import Block, Figure, Paragraph, Row, Table
from harness.report.run_facts import colour, counted, profiled_audio
from harness.report.wording import count, decimal, listed, names_by
from harness.results.cost import Cost
from harness.results.run import Results
from harness.tasks.benchmark import PAPER_TASKS

# With more models, tables with several rows for each start folded.
MOST_UNFOLDED = 3


def blocks(results: Results) -> Iterator[Block]:
    costs = {model.name: cost for model, cost in counted(results)}
    if not costs:
        return
    yield Paragraph(
        "A MAC is one real multiply-accumulate in a matrix product, convolution, dot product or "
        "distance, attention and recurrent layers included. Biases, norms, activations and FFTs "
        "count zero. Counts are for "
        f"one forward pass at batch size 1, summed over {profiled_audio(results)}."
    )
    yield Table(
        "models",
        "Size and rate. Used parameters take part in the forward pass; non-zero ones are counted "
        "only where real weights were loaded.",
        (_size(name, cost) for name, cost in costs.items()),
    )
    yield latency_table(results)
    alike = names_by(
        (tuple(c.modules.items()), name) for name, c in costs.items() if c.upstream_macs
    )
    yield Figure(
        "Share of upstream_macs by module. A star stands for every block of a stack.",
        [shares(f"{listed(names, 2)} (%)", dict(parts)) for parts, names in alike.items()],
    )
    yield _length_figure(results)
    yield heads_table(results)
    for name, caption, rows, folded in (
        ("buckets", "MACs by bucket of utterance length.", _buckets, len(costs) > MOST_UNFOLDED),
        ("modules", "MACs and parameters by module.", _modules, True),
        ("utterances", "MACs by utterance, for the upstream and each head.", _utterances, True),
    ):
        every = (row for model, cost in costs.items() for row in rows(model, cost))
        yield Table(name, caption, every, folded=folded)


def heads_table(results: Results) -> Table:
    return Table(
        "tasks",
        "MACs by task: total = upstream + head. The layer mix is element-wise, and in no total.",
        (row for model, cost in counted(results) for row in _tasks(model.name, cost)),
        folded=len(counted(results)) > MOST_UNFOLDED,
    )


def latency_table(results: Results) -> Table:
    return Table(
        "latency",
        "Measured with upstream and head running together. The real-time factor is seconds of "
        "computing per second of audio, and depends on the machine and its load. Memory is that of "
        "weights and tensors, on the longest utterance.",
        (
            {
                "Model": model.name,
                "Task": task.upper(),
                "Device": model.environment.device if model.environment else None,
                "Real-time factor": decimal(latency.real_time_factor, 4),
                "Peak memory (MiB)": decimal(latency.peak_memory_bytes / 2**20, 0),
            }
            for model, cost in counted(results)
            for task, latency in (cost.latency or {}).items()
        ),
    )


def _size(name: str, cost: Cost) -> Row:
    return {
        "Model": name,
        "Parameters": count(cost.params),
        "Used": count(cost.used_params),
        "Non-zero": count(cost.nonzero_params),
        "Bytes": count(cost.weight_bytes),
        "Types": listed(sorted(cost.weight_types, key=cost.weight_types.__getitem__, reverse=True)),
        "MACs per second of audio": count(cost.macs_per_second, exact=cost.exact),
        "States": count(cost.layers),
        "Width": count(cost.width),
        "Stride (samples)": count(cost.stride),
    }


def _tasks(name: str, cost: Cost) -> Iterator[Row]:
    def row(part: str, params: int | None, macs: int, total: int | None) -> Row:
        return {
            "Model": name,
            "Part": part,
            "Head parameters": count(params),
            "MACs": count(macs),
            "Total with upstream": count(total, exact=cost.exact),
        }

    for task in PAPER_TASKS:
        head = f"{task.upper()} head"
        yield row(head, cost.head_params[task], cost.downstream_macs[task], cost.total_macs[task])
    yield row("layer mix", None, cost.mix_macs, None)


def _buckets(name: str, cost: Cost) -> Iterator[Row]:
    for bucket in (bucket for bucket in BUCKETS if bucket in cost.buckets):
        lengths = [utterance.samples for utterance in cost.utterances if utterance.bucket == bucket]
        yield {
            "Model": name,
            "Bucket": bucket,
            "Utterances": count(len(lengths)),
            "Seconds": decimal(sum(lengths) / SAMPLE_RATE, 2),
            "upstream_macs": count(cost.buckets[bucket].upstream_macs, exact=cost.exact),
            "superb_macs": count(cost.buckets[bucket].superb_macs, exact=cost.exact),
        }


def _modules(name: str, cost: Cost) -> Iterator[Row]:
    for module in cost.modules | cost.module_params:
        macs, params = cost.modules.get(module, 0), cost.module_params.get(module)
        yield {
            "Model": name,
            "Module": module,
            "MACs": count(macs),
            "Share (%)": decimal(100 * macs / cost.upstream_macs if macs else 0, 2),
            "Parameters": count(params.total) if params else None,
            "Used": count(params.used) if params else None,
            "Non-zero": count(params.nonzero) if params else None,
        }


def _utterances(name: str, cost: Cost) -> Iterator[Row]:
    for utterance in cost.utterances:
        yield {
            "Model": name,
            "Utterance": utterance.id,
            "Samples": count(utterance.samples),
            "Frames": count(utterance.frames),
            "Upstream": count(utterance.upstream_macs, exact=cost.exact),
            **{task.upper(): count(utterance.downstream_macs[task]) for task in PAPER_TASKS},
            "Layer mix": count(utterance.mix_macs),
        }


def _length_figure(results: Results) -> Figure:
    series = [
        Series(
            model.name,
            sorted((u.samples / SAMPLE_RATE, u.upstream_macs) for u in cost.utterances),
            colour(results, model),
        )
        for model, cost in counted(results)
    ]
    seconds = linear_axis("Utterance length (s)", [0, *(each.points[-1][0] for each in series)])
    return Figure(
        "Cost by utterance length. Attention grows with the square of the length, which bends a "
        "line upwards. Models of equal cost share a line.",
        [Plot(seconds, "upstream_macs per utterance", series)],
    )
