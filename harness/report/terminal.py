"""Writes blocks to a terminal. Lines break between words, but never in a name or a number."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from harness.report.document import Block, Lead, Note, Paragraph, Table
from harness.report.escaping import one_line, printable

STYLES = {"failure": "bold red", "warning": "bold yellow", "remark": "bold"}
GAP = 2
# A column of sentences is never squeezed below this.
LEAST_TEXT_WIDTH = 20

# A column's header and cells, and whether they are numbers.
Shown = tuple[list[str], bool]


@dataclass(frozen=True)
class Terminal:
    console: Console
    names: Sequence[str]

    def print(self, blocks: Iterable[Block]) -> None:
        for block in filter(None, blocks):
            match block:
                case Lead():
                    self._say(one_line(block.title), *map(one_line, block.lines), "", style="bold")
                case Paragraph():
                    self._say(one_line(block.text), "", style="dim" * block.faint)
                case Note():
                    title = f"{one_line(block.title)}."
                    body = printable(f"{title} {block.text} {block.remedy}".rstrip())
                    self._say(*body.split("\n"), "", style=STYLES[block.level], upto=len(title))
                case Table() if not block.folded:
                    if block.caption:
                        self._say(one_line(block.caption), style="bold")
                    for piece in self._pieces(block):
                        self.console.print(Text("\n".join([*_drawn(piece), ""])), soft_wrap=True)

    def _say(self, first: str, *others: str, style: str, upto: int | None = None) -> None:
        """The style is for the first line, or its start."""
        lines = [Text(self._wrapped(line, self.console.width)) for line in (first, *others)]
        lines[0].stylize(style, 0, upto)
        self.console.print(Text("\n").join(lines), soft_wrap=True)

    def _wrapped(self, text: str, width: int) -> str:
        # Printable text holds no NUL of its own.
        for name in sorted(map(one_line, self.names), key=len, reverse=True):
            text = text.replace(name, name.replace(" ", "\0"))
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        return "\n".join(lines).replace("\0", " ")

    def _pieces(self, table: Table) -> Iterator[list[Shown]]:
        """Columns that do not fit go into another table, which repeats the first column."""
        columns = [_texts(table, index) for index in range(len(table.columns))]

        def fitted(index: int, width: int) -> list[str]:
            header, *cells = columns[index]
            if index and not table.columns[index].numeric:
                cells = [self._wrapped(cell, max(width, LEAST_TEXT_WIDTH)) for cell in cells]
            return [self._wrapped(header, max(width, _width(cells), 1)), *cells]

        least = [_width(fitted(index, 0)) + GAP for index in range(len(columns))]
        room, pieces = self.console.width + GAP, [[0]]
        for index in range(1, len(columns)):
            if pieces[-1][1:] and sum(least[at] for at in [*pieces[-1], index]) > room:
                pieces.append([0])
            pieces[-1].append(index)
        for piece in pieces:
            spare, shown = room - sum(least[at] for at in piece), []
            for index in piece:
                texts = fitted(index, least[index] - GAP + max(spare, 0))
                spare -= _width(texts) + GAP - least[index]
                shown.append((texts, table.columns[index].numeric))
            yield shown


def _drawn(columns: list[Shown]) -> Iterator[str]:
    widths = [_width(texts) for texts, _ in columns]
    for number, row in enumerate(zip(*(texts for texts, _ in columns), strict=True)):
        if len(row) > 1 and not "".join(row[1:]).strip():
            continue
        for line in zip_longest(*(text.split("\n") for text in row), fillvalue=""):
            cells = []
            for text, width, (_, numeric) in zip(line, widths, columns, strict=True):
                padding = " " * (width - cell_len(text))
                cells.append(padding + text if numeric else text + padding)
            yield (" " * GAP).join(cells).rstrip()
        if not number:
            yield "-" * (sum(widths) + GAP * (len(widths) - 1))


def _texts(table: Table, index: int) -> list[str]:
    """A column's header and cells. Details are padded so that numbers align, and hashes cut."""
    cells = [row[index] for row in table.rows]
    details = [f" ({one_line(cell.detail)})" * bool(cell.detail) for cell in cells]
    width = max(map(len, details))
    texts = [one_line(c.text) + d.ljust(width) for c, d in zip(cells, details, strict=True)]
    if index:
        texts = [re.sub(r"^([0-9a-f]{12})[0-9a-f]{52}$", r"\1…", text) for text in texts]
    return [one_line(table.columns[index].header), *texts]


def _width(texts: Iterable[str]) -> int:
    return max(cell_len(line) for text in texts for line in text.split("\n"))
