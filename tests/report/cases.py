"""Runs in the states that a report must not pass over, and ways to read a report back."""

import csv
import io
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from rich.console import Console

from harness.analysis.derive import derive
from harness.contract.cost import Latency
from harness.report.compose import comparison_document
from harness.report.render import render, report_files
from harness.report.summary import print_summary
from harness.results.cost import Published
from harness.results.run import ModelResult, Screening, Skipped
from tests.samples import sample_results, with_model

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def changed(record, **changes):
    return record.model_copy(update=changes)


def with_cost(results, index, **changes):
    return with_model(results, index, cost=changed(results.models[index].cost, **changes))


def as_published(results, index):
    """The run, with a leaderboard row that equals one model's own counts."""
    cost = results.models[index].cost
    row = Published(
        name="Its row",
        source="a leaderboard",
        params=cost.params,
        superb_macs=cost.superb_macs,
        buckets={bucket: each.superb_macs for bucket, each in cost.buckets.items()},
    )
    return with_model(results, index, published=row)


def with_failure(results, name, error):
    failed = ModelResult(name=name, folder="failed", status="failed", error=error)
    return changed(results, models=[*results.models, failed])


def with_probe(results, index, task, **changes):
    probes = results.models[index].probes
    return with_model(results, index, probes=probes | {task: changed(probes[task], **changes)})


def with_problem(results, index, problem):
    trial, *others = results.models[index].probes["se"].trials
    outputs = [changed(trial.outputs[0], problem=problem), *trial.outputs[1:]]
    return with_probe(results, index, "se", trials=[changed(trial, outputs=outputs), *others])


def with_first_recording(results, **changes):
    first, *others = results.utterance_set.utterances
    own = changed(
        results.utterance_set, id="own-1", utterances=[changed(first, **changes), *others]
    )
    return changed(results, utterance_set=own)


def screened(models=5):
    """FBANK and checkpoints, of which the last was dropped before its probes."""
    results = sample_results(names=["fbank", *(f"step-{n}000" for n in range(1, models))])
    results = derive(with_model(results, -1, probes={}))
    kept = sorted(results.models[1:-1], key=lambda model: -model.score)
    places = {model.name: place for place, model in enumerate(kept, 1)}
    for index, model in list(enumerate(results.models))[1:]:
        screening = Screening(
            step=1000 * index,
            effective_rank=[20.0 * index + layer for layer in range(13)],
            position=places.get(model.name),
            dropped=None if model.name in places else "over --max-macs",
        )
        results = with_model(results, index, screening=screening, published=None)
    return results


def troubled(text):
    """A run with every kind of trouble, and `text` wherever a user's words can go."""
    results = sample_results(names=["fbank", f"{text} 1", "other"], tested=4)
    results = with_model(
        results,
        1,
        skipped=[Skipped(stage="extraction", cause=text, remedy=text)],
        inputs={text: "0" * 64},
        screening=Screening(step=1, effective_rank=[1.0, 2.0], position=None, dropped=text),
    )
    cost = results.models[1].cost
    results = with_cost(
        results,
        1,
        exact=False,
        unknown_operators=[text],
        modules={text: cost.upstream_macs},
        utterances=[changed(cost.utterances[0], id=text)],
        latency={"asr": Latency(real_time_factor=0.25, peak_memory_bytes=2**30)},
    )
    results = with_first_recording(results, id=text, conversions=["resampled from 44100 Hz"])
    results = with_failure(with_problem(results, 1, text), text, text)
    read = changed(results.tasks["sid"], summary=[text, text], cautions=[text], method=text)
    return changed(results, command=["harness", "run", text], tasks=results.tasks | {"sid": read})


class Page(HTMLParser):
    """A page's elements in order, its text, and the text of each table cell."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.cells, self.text, self._in_cell = [], [], "", False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, *(name for name, _ in attrs if name != "class")))
        if tag in ("td", "th"):
            self.cells.append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell = self._in_cell and tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.cells[-1] += data


def html_page(results):
    return Page(render(results, "html")["report.html"])


def markdown_page(results):
    return Page(MARKDOWN.render(render(results, "md")["report.md"]))


def markdown_text(results):
    """Without escapes and emphasis; much quicker than parsing."""
    return re.sub(r"\\(.)|\*", r"\1", render(results, "md")["report.md"])


def terminal(results, width=80):
    console = Console(file=io.StringIO(), width=width, markup=False)
    print_summary(results, console)
    return console.file.getvalue()


READERS = {
    "html": lambda results: html_page(results).text.partition("Unfold all")[2],
    "md": markdown_text,
    "terminal": terminal,
}


def csv_rows(results, table):
    return list(csv.DictReader(io.StringIO(render(results, "csv")[f"{table}.csv"])))


def render_comparison(comparison, format):
    files = report_files(comparison_document(comparison), [format])
    return {name: data.decode() for name, data in files.items()}
