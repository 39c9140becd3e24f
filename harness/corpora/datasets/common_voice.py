"""One language's folder of Common Voice, or one of its tables."""

from pathlib import Path

from harness.corpora.datasets.columns import plain
from harness.corpora.datasets.listing import Listing, text_lines
from harness.corpora.datasets.table import find_header, table_rows
from harness.corpora.folders import child
from harness.corpora.split import SPLITS

_UNSPLIT = ("validated", "other")
_VOLUNTEERED = ("accent", "accents", "age", "gender", "variant")
_LEFT_OUT = "Clips whose speakers did not state their class were left out."


def is_common_voice_table(path: Path) -> bool:
    header = find_header(path)
    return header is not None and {"client_id", "path", "sentence"} <= set(header.names)


def is_common_voice(folder: Path) -> bool:
    return any(map(is_common_voice_table, _tables(folder, *SPLITS, *_UNSPLIT).values()))


def read_common_voice(folder: Path, listing: Listing) -> None:
    official = _tables(folder, *SPLITS)
    if "train" in official and len(official) > 1:
        for split in SPLITS:
            if split in official:
                listing.split = split
                read_common_voice_table(official[split], listing)
        return
    tables = _tables(folder, *_UNSPLIT) or official
    for table in tables.values():
        read_common_voice_table(table, listing)
    if "other" in tables:
        listing.notes.append(
            "This Common Voice folder has no official split, so the clips that still await votes "
            "were used beside the validated ones."
        )


def read_common_voice_table(path: Path, listing: Listing) -> None:
    listing.on_request = ("accent",)
    asked = plain(listing.column or "")
    if asked in _VOLUNTEERED and _LEFT_OUT not in listing.notes:
        listing.notes.append(_LEFT_OUT)
    clips = child(path.parent, "clips")
    folders = [clips, path.parent] if clips else [path.parent]
    for place, cells in table_rows(path, listing):
        if asked not in _VOLUNTEERED or cells.get(asked) != "":
            listing.add(place, cells, folders)


def _tables(folder: Path, *names: str) -> dict[str, Path]:
    """Those that list any clip: a small release has some with only a header."""
    found = {name: child(folder, f"{name}.tsv") for name in names}
    return {name: path for name, path in found.items() if path and _has_rows(path)}


def _has_rows(path: Path) -> bool:
    return any(number and line.strip() for number, line in enumerate(text_lines(path)))
