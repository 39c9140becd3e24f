"""JSON Lines, as NeMo and Hugging Face write it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.corpora.datasets.listing import Listing, check_count, text_lines
from harness.corpora.datasets.problems import Place, Problems
from harness.errors import InputError

Entry = dict[str, Any]

_ONE_A_LINE = "Write one JSON object a line, as in a .jsonl file."


def read_json_lines(path: Path, listing: Listing) -> None:
    for place, entry in entries(path, listing.problems):
        if isinstance(audio := entry.get("audio"), dict):
            # Hugging Face's form, often beside a `path` that says the same.
            del entry["audio"]
            entry.setdefault("path", audio.get("path"))
        listing.add(place, as_cells(entry), [path.parent])


def entries(path: Path, problems: Problems) -> Iterator[tuple[Place, Entry]]:
    lines = ((number, line) for number, line in enumerate(text_lines(path), 1) if line.strip())
    for count, (number, line) in enumerate(lines, start=1):
        check_count(count, path)
        if (entry := parsed(line)) is not None:
            yield Place(path, number), entry
        elif count == 1 and (line.strip() == "{" or line.lstrip().startswith("[")):
            raise InputError(f"{path} is one JSON document, not JSON Lines.", _ONE_A_LINE)
        else:
            problems.add(Place(path, number), "the line is not a JSON object.", _ONE_A_LINE)


def parsed(line: str) -> Entry | None:
    try:
        entry = json.loads(line, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def as_cells(entry: Mapping[str, object]) -> dict[str, str]:
    """As a table would hold it. No cell can hold a list or an object."""
    return {
        key: str(value) if isinstance(value, str | int | float) else ""
        for key, value in entry.items()
    }
