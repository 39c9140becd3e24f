"""JSON Lines, as NeMo and Hugging Face write it, or the same objects in one JSON list."""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.corpora.datasets.columns import role_of
from harness.corpora.datasets.listing import Listing, check_length, text_lines
from harness.corpora.datasets.problems import Place, Problems
from harness.errors import InputError

Entry = dict[str, Any]

# Unlike lines, a list is read whole.
LONGEST_LIST = 2**25
_ONE_A_LINE = "Write one JSON object a line, as in a .jsonl file."


def read_json_lines(path: Path, listing: Listing) -> None:
    # Among segments, NeMo may leave out an offset of zero.
    zero = {"offset": 0} if any("offset" in each for _, each in entries(path, Problems())) else {}
    for place, entry in entries(path, listing.problems):
        if isinstance(entry.get("audio"), dict):
            # Hugging Face's form, often beside a column that says the same.
            inner = entry.pop("audio").get("path")
            entry |= {} if "path" in map(role_of, entry) else {"path": inner}
        listing.add(place, as_cells(zero | entry), [path.parent])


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
    if whole:
        if opening in ("{", "["):
            raise InputError(f"{path} is neither JSON Lines nor a valid JSON list.", _ONE_A_LINE)
        check_length(path, text_lines(path))
    for number, line in enumerate(text_lines(path), start=1):
        if line.strip():
            yield Place(path, number), _parsed(line)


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
    """As a table would hold it. No cell can hold a list or an object."""
    return {
        key: str(value) if isinstance(value, str | int | float) else ""
        for key, value in entry.items()
    }
