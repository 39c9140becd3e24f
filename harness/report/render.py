"""Writes a document in each format, as file name -> text."""

import csv
import io
from collections.abc import Callable, Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from harness.errors import InputError, suggest
from harness.report import escaping
from harness.report.charts.labels import clip, gutter
from harness.report.compose import run_document
from harness.report.document import Document, Table
from harness.results.run import Results

TEXT_FORMATS = ("html", "md", "csv", "latex")
FIGURES = "figures"

_ESCAPES: dict[str, Callable[[str], str]] = {
    "html": escaping.printable,  # Jinja's autoescape does the rest.
    "md": escaping.markdown,
    "tex": escaping.latex,
}


def render(results: Results, *formats: str) -> dict[str, str]:
    document = run_document(results)
    return {name: text for format in formats for name, text in _files(document, format).items()}


def report_files(document: Document, formats: Iterable[str] | None) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for format in [formats] if isinstance(formats, str) else formats or TEXT_FORMATS:
        if format.lower() == FIGURES:
            from harness.report.figures import figure_files  # matplotlib is slow to import.

            files |= figure_files(document)
        else:
            files |= {
                name: text.encode() for name, text in _files(document, format.lower()).items()
            }
    return files


def _files(document: Document, format: str) -> dict[str, str]:
    match format:
        case "html" | "md":
            return {f"report.{format}": _template("report", format).render(document=document)}
        case "csv":
            return {
                f"{part.prefix}{table.name}.csv": _csv(table)
                for part in document.parts
                for table in part.tables
            }
        case "latex":
            methods = [each for part in document.parts for each in part.methods]
            cited = dict.fromkeys(work.bibtex for each in methods for work in each.citations)
            return {
                "tables.tex": _template("tables", "tex").render(document=document),
                "methods.tex": _template("methods", "tex").render(methods=methods),
                "references.bib": "\n".join(f"{entry}\n" for entry in cited),
            }
    raise InputError(
        f"There is no report format '{format}'.", suggest(format, [*TEXT_FORMATS, FIGURES])
    )


def _csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(column.header.rstrip(" ↑↓") for column in table.columns)
    writer.writerows(
        [escaping.spreadsheet(cell.text) if cell.value is None else cell.value for cell in row]
        for row in table.rows
    )
    return text.getvalue()


@cache
def _template(name: str, language: str) -> Template:
    """Whatever a template prints is escaped, unless it is marked `safe`."""
    escape = _ESCAPES[language]

    def finalize(value: object) -> object:
        return escape(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=language == "html",
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(clip=clip, gutter=gutter)
    return environment.get_template(f"{name}.{language}.j2")
