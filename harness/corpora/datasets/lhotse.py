"""lhotse's manifests: cuts, or supervisions with their recordings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.corpora.datasets.columns import role_of
from harness.corpora.datasets.json_lines import Entry, as_cells, entries
from harness.corpora.datasets.problems import Place
from harness.corpora.datasets.sheet import Sheet, recipe_folders
from harness.errors import InputError

_SAVE_AUDIO = "Write the audio to files with lhotse's CutSet.save_audios, and give those cuts."
# Besides these, only what is in `custom` says something about the speech.
_DESCRIPTIONS = ("text", "speaker", "language", "gender")


def manifest_type(first: Entry) -> str | None:
    if "supervisions" in first or "tracks" in first:
        return "cuts"
    if "sources" in first and "sampling_rate" in first:
        return "recordings"
    if "recording_id" in first and "path" not in map(role_of, first):
        return "features" if "storage_type" in first else "supervisions"
    return None


def read_cuts(path: Path, sheet: Sheet) -> None:
    folders = recipe_folders(path)
    for place, cut in entries(path, sheet.problems):
        rows = []
        with _reading(place, sheet):
            if "recording" not in cut:
                raise InputError("the cut is mixed, padded or without a recording.", _SAVE_AUDIO)
            if not cut["supervisions"]:
                raise InputError("the cut has no supervision.", "Remove such cuts.")
            shared = as_cells(cut.get("custom") or {})
            rows = [
                _described(shared) | _cells(each, cut["recording"], cut["start"])
                for each in cut["supervisions"]
            ]
        for cells in rows:
            sheet.add(place, cells, folders)


def read_supervisions(path: Path, sheet: Sheet) -> None:
    beside, folders = _partner(path, "supervisions", "recordings"), recipe_folders(path)
    recordings = {str(each.get("id")): each for _, each in entries(beside, sheet.problems)}
    for place, supervision in entries(path, sheet.problems):
        cells = None
        with _reading(place, sheet):
            if (name := str(supervision["recording_id"])) not in recordings:
                raise InputError(
                    f"{name} is not in {beside}.", "Give manifests that belong together."
                )
            cells = _cells(supervision, recordings[name], 0)
        if cells:
            sheet.add(place, cells, folders)


def read_recordings(path: Path, sheet: Sheet) -> None:
    read_supervisions(_partner(path, "recordings", "supervisions"), sheet)


def _partner(path: Path, own: str, other: str) -> Path:
    name = re.sub(own, other, path.name, flags=re.IGNORECASE)
    if name == path.name or not path.with_name(name).is_file():
        raise InputError(
            f"{path} holds lhotse {own}, but no {other} lie beside it.",
            f"Name the two files alike, as in {own}_all.jsonl.gz and {other}_all.jsonl.gz.",
        )
    return path.with_name(name)


def _cells(supervision: Entry, recording: Entry, offset: float) -> dict[str, str]:
    start = round(offset + supervision["start"], 8) or 0
    described = {name: supervision[name] for name in _DESCRIPTIONS if name in supervision}
    return _described(as_cells((supervision.get("custom") or {}) | described)) | {
        "path": _file(recording, supervision.get("channel", 0)),
        "start": str(start),
        "end": str(start + supervision["duration"]),
    }


def _described(cells: dict[str, str]) -> dict[str, str]:
    """Custom fields never say where the audio is."""
    where = ("path", "start", "end", "duration")
    return {name: cell for name, cell in cells.items() if role_of(name) not in where}


def _file(recording: Entry, channel: int | list[int]) -> str:
    # Everything is resampled to 16 kHz anyway.
    if any(each["name"] != "Resample" for each in recording.get("transforms") or []):
        raise InputError("its recording is transformed as it is read.", _SAVE_AUDIO)
    wanted = set(channel) if isinstance(channel, list) else {channel}
    source = next((each for each in recording["sources"] if set(each["channels"]) == wanted), None)
    if source is None:
        raise InputError("its channels are not those of one whole file.", _SAVE_AUDIO)
    if source["type"] != "file":
        raise InputError(f"its audio is a {source['type']}, not a file.", _SAVE_AUDIO)
    return str(source["source"])


@contextmanager
def _reading(place: Place, sheet: Sheet) -> Iterator[None]:
    with sheet.problems.at(place):
        try:
            yield
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"a field is missing or of the wrong type ({error}).",
                "Write the manifest again with lhotse.",
            ) from None
