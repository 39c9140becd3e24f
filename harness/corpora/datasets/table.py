"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from harness.corpora.datasets.columns import role_of
from harness.corpora.datasets.listing import Listing, check_length, text_lines
from harness.corpora.datasets.problems import Place
from harness.errors import InputError

_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_TIMES = ("start", "end", "duration")
_AUDIO_NAME = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4a|sph)\b", re.IGNORECASE)
_CLOSE_IT = 'Close the quotation mark. Within a quoted cell, write one as "".'


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: tuple[str, ...]


def find_header(path: Path) -> Header | None:
    """The first line that names a column of paths and another. A title may stand above it."""
    unsure = None
    for number, line in enumerate(islice(text_lines(path), _TITLE_LINES), start=1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            names = tuple(cell.strip() for cell in cells)
            roles = [role_of(name) for name in names if name]
            if "path" in roles and set(roles) - {"path", None}:
                return Header(number, delimiter, names)
            if "path" in roles and len(roles) > 1:
                unsure = unsure or Header(number, delimiter, names)
    return unsure


def read_table(path: Path, listing: Listing) -> None:
    for place, cells in table_rows(path, listing):
        listing.add(place, cells, [path.parent])


def table_rows(path: Path, listing: Listing) -> Iterator[tuple[Place, dict[str, str]]]:
    header = find_header(path)
    if header is None:
        raise InputError(
            f"{path} has no header that names a column of audio files and another column.",
            "Start it with a line such as `path,label,speaker` or `path,text,speaker`.",
        )
    names = header.names
    check_length(path, islice(text_lines(path), header.line, None))
    listing.understand(Place(path, header.line), names)
    # Tabs need no quoting, so many programs write a transcript's quotation marks as they are.
    is_quoted = header.delimiter != "\t" or _is_well_quoted(path, header)
    # A spreadsheet may save nameless columns after the last real one.
    width = max(at for at, name in enumerate(names, start=1) if name)
    # It parts cells by semicolons where the comma marks decimals.
    times = [name for name in names if role_of(name) in _TIMES and header.delimiter == ";"]
    for place, cells in _records(path, header, quoted=is_quoted):
        row = dict(zip_longest(names[:width], cells[:width], fillvalue=""))
        if not any(cells) or all(name.lower() == cell.lower() for name, cell in row.items()):
            continue
        if _holds_other_rows(cells):
            listing.problems.add(place, "a quotation mark is never closed.", _CLOSE_IT)
        elif any(cells[width:]):
            listing.problems.add(
                place,
                "the row has more cells than the header has names.",
                f"Put quotation marks around a cell that holds {header.delimiter!r}.",
            )
        else:
            yield place, row | {name: row[name].replace(",", ".") for name in times}


def _records(
    path: Path, header: Header, *, quoted: bool, strict: bool = False
) -> Iterator[tuple[Place, list[str]]]:
    reader = csv.reader(
        islice(text_lines(path), header.line, None),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    place = Place(path, header.line + 1)
    try:
        for cells in reader:
            yield place, [cell.strip() for cell in cells]
            place = Place(path, header.line + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(f"{place}: the row cannot be read ({error}).", _CLOSE_IT) from None


def _holds_other_rows(cells: list[str]) -> bool:
    return any(_AUDIO_NAME.search(cell.partition("\n")[2]) for cell in cells)


def _is_well_quoted(path: Path, header: Header) -> bool:
    try:
        records = _records(path, header, quoted=True, strict=True)
        return not any(_holds_other_rows(cells) for _, cells in records)
    except InputError:
        return False
