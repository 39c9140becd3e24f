"""A report before it has a format. Templates tell blocks apart by their `kind`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.report.charts.plot import Plot
from harness.report.charts.rows import Bars


@dataclass(frozen=True)
class Cell:
    text: str
    # A number's full value, for sorting and for CSV.
    value: float | None = None
    # A second line. CSV leaves it out, so its facts need a column of their own somewhere.
    detail: str = ""
    strong: bool = False


Chart = Plot | Bars
Row = Mapping[str, Cell | str | None]


@dataclass(frozen=True)
class Column:
    header: str
    numeric: bool


class Table:
    """Rows map the same headers to cells. A column that is None throughout is left out."""

    kind = "table"

    def __init__(
        self, name: str, caption: str, rows: Iterable[Row], *, folded: bool = False
    ) -> None:
        given = list(rows)
        headers = [key for key in next(iter(given), {}) if any(row[key] for row in given)]
        self.name = name
        # One with none is explained by the text around it, and left out of the LaTeX export.
        self.caption = caption
        # Long tables for look-up start folded, and are left out of the LaTeX export.
        self.folded = folded
        self.rows = [[_as_cell(row[header]) for header in headers] for row in given]
        self.columns = [
            Column(header, any(row[index].value is not None for row in self.rows))
            for index, header in enumerate(headers)
        ]

    def __bool__(self) -> bool:
        return bool(self.rows)


def _as_cell(given: Cell | str | None) -> Cell:
    return given if isinstance(given, Cell) else Cell(given or "")


@dataclass(frozen=True)
class Paragraph:
    kind = "paragraph"
    text: str
    faint: bool = False

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True)
class Note:
    kind = "note"
    level: Literal["failure", "warning", "remark"]
    title: str
    text: str
    remedy: str = ""


@dataclass(frozen=True)
class Lead:
    """What the blocks after it are about."""

    kind = "lead"
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Facts:
    kind = "facts"
    title: str
    facts: Mapping[str, str | None]


@dataclass(frozen=True)
class Figure:
    """Markdown has no figures, so a table must hold the same values."""

    kind = "figure"
    caption: str
    charts: Sequence[Chart]

    def __bool__(self) -> bool:
        return bool(self.charts)


@dataclass(frozen=True)
class Citation:
    key: str
    short: str
    bibtex: str


@dataclass(frozen=True)
class Methods:
    """A paragraph to paste into a paper."""

    kind = "methods"
    pieces: Sequence[str | Citation]

    @property
    def text(self) -> str:
        return "".join(p if isinstance(p, str) else f" ({p.short})" for p in self.pieces)

    @property
    def citations(self) -> list[Citation]:
        return list(dict.fromkeys(each for each in self.pieces if isinstance(each, Citation)))


Block = Paragraph | Note | Lead | Facts | Table | Figure | Methods


class Section:
    """Empty tables and figures are left out."""

    def __init__(self, name: str, title: str, blocks: Iterable[Block]) -> None:
        self.name = name
        self.title = title
        self.blocks = [block for block in blocks if block]

    def __bool__(self) -> bool:
        return bool(self.blocks)


@dataclass(frozen=True)
class Part:
    """Results that can be compared. A run's report has one part, with no title and no prefix."""

    sections: Sequence[Section]
    title: str = ""
    # Keeps anchors, labels and file names apart between parts.
    prefix: str = ""

    @property
    def tables(self) -> list[Table]:
        return [b for section in self.sections for b in section.blocks if isinstance(b, Table)]

    @property
    def methods(self) -> list[Methods]:
        return [b for section in self.sections for b in section.blocks if isinstance(b, Methods)]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    parts: Sequence[Part]
