"""CSV, TSV and .xlsx, as programs write them and as spreadsheets save them."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from harness.corpora.datasets.columns import hint_of, role_of, split_within
from harness.corpora.datasets.finding import is_audio_name
from harness.corpora.datasets.problems import Place
from harness.corpora.datasets.sheet import Sheet, check_length, text_lines
from harness.errors import InputError

_Records = Iterator[tuple[Place, list[str]]]

_DELIMITERS = "\t|;, "
# These need no quoting, so many programs write a transcript's quotation marks as they are.
_SELDOM_QUOTED = "\t|"
# As in a list of trials. More would be the words of a transcript.
_MOST_SPACED_CELLS = 3
_TITLE_LINES = 50
_AUDIO_NAME = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4a|sph)\b", re.IGNORECASE)
_CLOSE_IT = 'Close the quotation mark. Within a quoted cell, write one as "".'


@dataclass(frozen=True)
class Header:
    # The last line before the rows.
    line: int
    delimiter: str
    # Numbered from 1 in a table without a header.
    names: tuple[str, ...]
    # How sure it is that this is a table of recordings, from 0 to 3.
    certainty: int


def find_header(path: Path) -> Header | None:
    lines = [line[:10_000] for line in islice(text_lines(path), _TITLE_LINES)]
    found = (_header([_cells(line, each) for line in lines], each) for each in _DELIMITERS)
    headers = filter(None, found)
    return max(headers, key=lambda each: (each.certainty, each.delimiter != " "), default=None)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        is_strict = delimiter in _SELDOM_QUOTED
        cells = next(csv.reader([line.rstrip(" \n")], strict=is_strict, **_dialect(delimiter)), [])
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _header(rows: list[list[str]], delimiter: str) -> Header | None:
    """The first line that names a column of paths and another. A title may stand above it."""
    filled = [(n, cells) for n, cells in enumerate(rows, start=1) if sum(map(bool, cells)) > 1]
    first = next((n for n, cells in filled if any(map(is_audio_name, cells))), None)
    unsure = None
    for number, cells in filled:
        roles = {role_of(cell) for cell in cells if not is_audio_name(cell)}
        if "path" in roles and delimiter != " " and not any(map(is_audio_name, cells)):
            if roles - {"path", None}:
                return Header(number, delimiter, tuple(cells), 3)
            unsure = unsure or Header(number, delimiter, tuple(cells), 2)
    if unsure or not filled:
        return unsure
    # Otherwise the rows show where they begin. If they give only ids, all lines must be alike.
    number, cells = next((each for each in filled if each[0] == first), filled[0])
    if first is None and (delimiter == " " or len({len(each) for _, each in filled}) > 1):
        return None
    if delimiter == " " and len(cells) > _MOST_SPACED_CELLS:
        return None
    above = [each for each in filled if each[0] < number and len(each[1]) == len(cells)]
    if first is None and any(role_of(cell) or hint_of(cell) for cell in cells if len(cell) < 20):
        above = [filled[0]] if role_of(cells[0]) or not any(map(str.isdigit, cells[0])) else []
    certainty = int(first is not None)
    if above:
        return Header(above[-1][0], delimiter, tuple(above[-1][1]), certainty)
    return Header(number - 1, delimiter, tuple(map(str, range(1, len(cells) + 1))), certainty)


def read_table(path: Path, sheet: Sheet, folders: list[Path] | None = None) -> None:
    header = find_header(path)
    if header is None:
        raise _no_table(path)
    check_length(path, islice(text_lines(path), header.line, None))
    is_quoted = header.delimiter not in _SELDOM_QUOTED or _is_well_quoted(path, header)
    _add_rows(sheet, path, header, _records(path, header, quoted=is_quoted), folders)


def is_workbook_of_recordings(path: Path) -> bool:
    try:
        with _workbook(path) as tables:
            return any(header.certainty == 3 for _, header, _ in tables)
    except InputError:
        return False


def read_workbook(path: Path, sheet: Sheet) -> None:
    """Its one sheet of recordings, or one for each split."""
    with _workbook(path) as found:
        best = max((header.certainty for _, header, _ in found), default=0)
        tables = [table for table in found if table[1].certainty == best]
        splits = {split_within(title) for title, _, _ in tables} - {None}
        if not tables:
            raise _no_table(path)
        if len(tables) > 1 and len(splits) < len(tables):
            raise InputError(
                f"{path} has several tables: {', '.join(title for title, _, _ in tables)}.",
                "Hide the others, or save the one that is meant by itself.",
            )
        for title, header, records in tables:
            sheet.split = split_within(title) if len(tables) > 1 else sheet.split
            _add_rows(sheet, path, header, records, None)


@contextmanager
def _workbook(path: Path) -> Iterator[list[tuple[str, Header, _Records]]]:
    import openpyxl

    def records(page: Any) -> _Records:
        # Some programs state a wrong size.
        page.reset_dimensions()
        for number, row in enumerate(page.iter_rows(values_only=True), start=1):
            cells = ["" if cell is None else str(cell).strip() for cell in row]
            yield Place(path, number, f"sheet {page.title}, row"), cells

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            tables: list[tuple[str, Header, _Records]] = []
            for page in (each for each in book.worksheets if each.sheet_state == "visible"):
                top = list(islice(rest := records(page), _TITLE_LINES))
                if header := _header([cells for _, cells in top], ""):
                    tables.append((page.title, header, chain(top[header.line :], rest)))
            yield tables
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and the XML parser raise.
        raise InputError(
            f"{path} cannot be read as a workbook ({error}).", "Save it again, as .xlsx or CSV."
        ) from None


def _no_table(path: Path) -> InputError:
    return InputError(
        f"{path} has no header that names a column of audio files and another column.",
        "Start it with a line such as `path,label,speaker` or `path,text,speaker`.",
    )


def _add_rows(
    sheet: Sheet, path: Path, header: Header, records: _Records, folders: list[Path] | None
) -> None:
    # A spreadsheet may save nameless columns after the last real one.
    width = max(at for at, name in enumerate(header.names, start=1) if name)
    names, starts = header.names[:width], tuple(folders or [path.parent])
    sheet.keys(Place(path, header.line), names)
    for place, cells in records:
        if header.delimiter == ";":
            # It parts cells by semicolons where the comma marks decimals.
            cells = [re.sub(r"^(-?[\d:]+),(\d+)$", r"\1.\2", cell) for cell in cells]
        row = dict(zip_longest(names, cells[:width], fillvalue=""))
        if not any(cells) or all(name.lower() == cell.lower() for name, cell in row.items()):
            continue
        if header.delimiter and _holds_other_rows(cells):
            sheet.problems.add(place, "a quotation mark is never closed.", _CLOSE_IT)
        elif header.delimiter and any(cells[width:]):
            sheet.problems.add(
                place,
                "the row has more cells than the header has names.",
                f"Put quotation marks around a cell that holds {header.delimiter!r}.",
            )
        else:
            sheet.add(place, row, starts)


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _records(path: Path, header: Header, *, quoted: bool, strict: bool = False) -> _Records:
    lines = islice(text_lines(path), header.line, None)
    reader = csv.reader(
        lines,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=strict,
        **_dialect(header.delimiter),
    )
    place = Place(path, header.line + 1)
    try:
        for cells in reader:
            yield place, [cell.strip() for cell in cells]
            place = Place(path, header.line + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(f"{place}: the row cannot be read ({error}).", _CLOSE_IT) from None


def _holds_other_rows(cells: Iterable[str]) -> bool:
    return any(_AUDIO_NAME.search(cell.partition("\n")[2]) for cell in cells)


def _is_well_quoted(path: Path, header: Header) -> bool:
    try:
        records = _records(path, header, quoted=True, strict=True)
        return not any(_holds_other_rows(cells) for _, cells in records)
    except InputError:
        return False
