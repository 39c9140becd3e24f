"""LibriSpeech, and Libri-light's labelled ten hours, which are laid out in the same way."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.basics.terminal import say
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Recording
from harness.corpora.folders import enclosing, files_by_stem, files_under, find_part, nearest
from harness.corpora.lists import Line, claim, read_lines
from harness.errors import InputError

SUBSETS = (
    "test-clean",
    "dev-clean",
    "test-other",
    "dev-other",
    "train-clean-100",
    "train-clean-360",
    "train-other-500",
)
LIBRI_LIGHT = "librispeech_finetuning"

_ID = re.compile(r"\d+-\d+-\d+")


@dataclass(frozen=True)
class Reading:
    """One recording, with the id SPEAKER-CHAPTER-NUMBER."""

    id: str
    path: Path

    @property
    def recording(self) -> Recording:
        return Recording(self.id, self.path)

    @property
    def speaker(self) -> str:
        return self.id.split("-")[0]

    @property
    def chapter(self) -> str:
        return self.id.split("-")[1]


def subset_folder(sources: Sources, subset: str) -> Path:
    root = sources.root("librispeech", subset)
    if folder := find_part(root, subset, SUBSETS):
        return folder
    raise InputError(
        f"There is no folder called {subset} in {root}.",
        f"Point --data librispeech= at a LibriSpeech folder that holds {subset}, "
        "or leave it out to have that downloaded.",
    )


def any_subset_folder(sources: Sources, preferred: str) -> Path:
    """The subset that the user points at, or else the preferred one, or else the only one."""
    root = sources.root("librispeech", preferred)
    found = (
        nearest(root, lambda folder: folder.name.lower() == preferred)
        or nearest(root, lambda folder: folder.name.lower() in SUBSETS)
        or enclosing(root, SUBSETS)
        or subset_folder(sources, preferred)
    )
    if found.name.lower().startswith("train"):
        say(
            f"Most models were trained on {found.name}, some on its transcripts too, so it "
            "flatters them. Prefer a dev or test subset.",
            "yellow",
        )
    return found


def libri_light_folder(sources: Sources) -> Path:
    root = sources.root("librilight", LIBRI_LIGHT)
    if inside := enclosing(root, ("1h", "9h")):
        return inside.parent
    if nine_hours := nearest(root, lambda folder: folder.name.lower() == "9h"):
        return nine_hours.parent
    raise InputError(
        f"There is no Libri-light in {root}: it has no folder called 9h.",
        f"Point --data librilight= at {LIBRI_LIGHT}, or leave it out to have that downloaded.",
    )


def readings_in(folder: Path) -> list[Reading]:
    files = sorted(files_by_stem(folder, ".flac").items())
    return [Reading(name, path) for name, path in files if _ID.fullmatch(name)]


def transcripts_of(readings: Iterable[Reading]) -> dict[str, str]:
    """Upper-case words by id, from the .trans.txt file beside each recording."""
    chapters: dict[Path, dict[str, str]] = {}
    transcripts = {}
    for reading in readings:
        folder = reading.path.parent
        if folder not in chapters:
            chapters[folder] = _transcripts_in(folder)
        if reading.id not in chapters[folder]:
            raise InputError(
                f"{reading.path} has no transcript.",
                f"Restore {reading.speaker}-{reading.chapter}.trans.txt beside it, "
                f"with a line that starts with {reading.id}.",
            )
        transcripts[reading.id] = chapters[folder][reading.id]
    return transcripts


def _transcripts_in(folder: Path) -> dict[str, str]:
    files = [path for path in files_under(folder) if path.name.lower().endswith(".trans.txt")]
    return {name: words for path in files for name, words in read_transcripts(path).items()}


def read_transcripts(path: Path) -> dict[str, str]:
    seen: dict[str, Line] = {}
    transcripts = {}
    for line in read_lines(path):
        name, *words = line.text.upper().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()
        if not _ID.fullmatch(name) or not words:
            raise line.error(
                "it is not an utterance's id followed by its words.",
                "Write it like `19-198-0000 NORTHANGER ABBEY`.",
            )
        claim(seen, name, line)
        transcripts[name] = " ".join(words)
        if stray := re.search(r"[^A-Z' ]", transcripts[name]):
            raise line.error(
                f"the character {stray[0]!r} is not in the recogniser's alphabet.",
                "Use only the letters A to Z and the apostrophe.",
            )
    return transcripts
