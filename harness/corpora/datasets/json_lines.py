"""JSON Lines, as NeMo and Hugging Face write it, or the same objects in one list or by id."""

import io
import json
from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.corpora.datasets.columns import role_of
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.datasets.sheet import Sheet, check_length, text_lines
from harness.errors import InputError

Entry = dict[str, Any]

# Unlike lines, a list is read whole.
LONGEST_LIST = 2**25
_MOST_LABELS = 32
_ONE_A_LINE = "Write one JSON object a line, as in a .jsonl file."


def read_json_lines(path: Path, sheet: Sheet) -> None:
    # Among segments, NeMo may leave out an offset of zero.
    zero = {"offset": 0} if any("offset" in each for _, each in entries(path, Problems())) else {}
    for place, entry in entries(path, sheet.problems):
        for key, inner in list(entry.items()):
            # Hugging Face's {"path": ...}, and SpeechBrain's {"file": ..., "start": ...}.
            if isinstance(inner, dict) and role_of(key) == "path":
                entry |= {name: inner[name] for name in ("start", "stop") if name in inner}
                entry[key] = inner.get("path") or inner.get("file")
        sheet.add(place, as_cells(zero | entry), [path.parent])


def entries(path: Path, problems: Problems) -> Iterator[tuple[Place, Entry]]:
    for place, value in _values(path, whole=True):
        if isinstance(value, dict):
            yield place, value
        else:
            problems.add(place, "this is not a JSON object.", _ONE_A_LINE)


def first_entry(path: Path) -> Entry | None:
    value = next((value for _, value in _values(path, whole=False)), None)
    return value if isinstance(value, dict) else None


def _values(path: Path, *, whole: bool) -> Iterator[tuple[Place, object]]:
    opening = next((line.strip() for line in text_lines(path) if line.strip()), "")
    if opening.startswith("[") and isinstance(listed := _parsed(_whole_text(path)), list):
        yield from ((Place(path, n, "entry"), each) for n, each in enumerate(listed, start=1))
        return
    if opening.startswith("{") and (by_id := _by_id(path, _parsed(opening))):
        yield from ((Place(path, n, "entry"), each) for n, each in enumerate(by_id, start=1))
        return
    if whole:
        if opening in ("{", "["):
            raise InputError(f"{path} is neither JSON Lines nor a valid JSON list.", _ONE_A_LINE)
        check_length(path, text_lines(path))
    for number, line in enumerate(text_lines(path), start=1):
        if line.strip():
            yield Place(path, number), _parsed(line)


def _by_id(path: Path, first_line: object) -> list[Entry]:
    """The entries of one object that holds each under its id, as SpeechBrain writes it."""
    whole = first_line
    if whole is None and path.stat().st_size <= LONGEST_LIST:
        whole = _parsed(_whole_text(path))
    if not isinstance(whole, dict) or "path" in map(role_of, whole):
        return []
    return list(whole.values()) if all(isinstance(each, dict) for each in whole.values()) else []


def _whole_text(path: Path) -> str:
    text = io.StringIO()
    for line in text_lines(path):
        if text.tell() + text.write(line) > LONGEST_LIST:
            raise InputError(f"{path} is a list of over {LONGEST_LIST:,} characters.", _ONE_A_LINE)
    return text.getvalue()


def _parsed(text: str) -> object:
    try:
        return json.loads(text, parse_constant=_constant)
    except (ValueError, RecursionError):
        return None


def _constant(name: str) -> str | None:
    """pandas writes NaN where a value is missing."""
    return None if name == "NaN" else name


def as_cells(entry: Mapping[str, object]) -> dict[str, str]:
    """As a table would hold it, with semicolons between the labels of a list."""

    def cell(value: object) -> str:
        return str(value) if isinstance(value, str | int | float | Decimal | timedelta) else ""

    return {
        key: ";".join(filter(None, map(cell, value)))
        if isinstance(value, list) and len(value) <= _MOST_LABELS and role_of(key) != "text"
        else cell(value)
        for key, value in entry.items()
    }
