"""VoxCeleb1 and its split for speaker identification."""

import filecmp
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.corpora.catalogue import (
    VOXCELEB_AUTHORS_LIST,
    VOXCELEB_SPLIT,
    Sources,
    not_downloadable,
)
from harness.corpora.folders import LEVELS_DOWN, child, subfolders
from harness.corpora.lists import Line, claim, read_lines
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError, UnreachableError

_LISTS = ("mini_veri_test_class.txt", "iden_split.txt", "veri_test_class.txt")
_SPEAKER = re.compile(r"id1\d{4}", re.IGNORECASE)
_INNER_FOLDER = re.compile(r"wav|dev|test|vox1_(dev|test)(_wav)?|id1\d{4}", re.IGNORECASE)
_ROW = re.compile(r"([123])\s+(id1\d{4}/[\w-]+/\w+\.wav)")


@dataclass(frozen=True)
class VoxCeleb:
    root: Path
    # A speaker may have several folders: the annotations are laid out like the audio.
    speakers: dict[str, list[Path]]
    split_list: Path

    @classmethod
    def find(cls, sources: Sources) -> "VoxCeleb":
        given = sources.given("voxceleb1")
        if given is None:
            raise not_downloadable("voxceleb1")
        if not _speaker_folders(given):
            raise InputError(
                f"There is no VoxCeleb1 in {given}: it has no folders named like id10001.",
                "Point --data voxceleb1= at the folder into which both archives were unpacked.",
            )
        # The speakers are spread over two archives, so look around the one that was named.
        chain = [given]
        while _INNER_FOLDER.fullmatch(chain[-1].name):
            chain.append(chain[-1].parent)
        root = chain[-1]
        return cls(root, _speaker_folders(root), _split_list(sources, [*chain, *subfolders(root)]))

    def recording(self, row: str) -> Path:
        speaker, video, name = row.split("/")
        videos = filter(None, (child(folder, video) for folder in self.speakers.get(speaker, [])))
        files = list(filter(None, (child(folder, name) for folder in videos)))
        if not files:
            raise InputError(
                f"{row}, which {self.split_list} lists, is not in {self.root}.",
                "Unpack both vox1_dev_wav.zip and vox1_test_wav.zip there.",
            )
        first, *copies = files
        for copy in copies:
            if not filecmp.cmp(first, copy, shallow=False):
                raise InputError(f"{first} and {copy} differ.", "Move one of them away.")
        return first


def speaker_of(row: str) -> str:
    return row.partition("/")[0]


def read_split_list(path: Path) -> dict[Split, list[str]]:
    """Lower-case SPEAKER/VIDEO/FILE rows in the list's order, on which the sampling depends."""
    seen: dict[str, Line] = {}
    splits: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for line in read_lines(path):
        parts = _ROW.fullmatch(line.text.lower().replace("\\", "/"))
        if not parts:
            raise line.error(
                "it is not 1, 2 or 3 followed by a recording's path.",
                "Write it like `1 id10001/J9lHsKG98U8/00011.wav`.",
            )
        claim(seen, parts[2], line)
        splits[SPLITS[int(parts[1]) - 1]].append(parts[2])
    known = set(map(speaker_of, splits["train"]))
    for row, line in seen.items():
        if speaker_of(row) not in known:
            raise line.error(
                f"{speaker_of(row)} has no training recording.",
                "Use the identification split, iden_split.txt, whole.",
            )
    return splits


def _speaker_folders(root: Path) -> dict[str, list[Path]]:
    speakers: dict[str, list[Path]] = {}
    level = [root]
    for _ in range(LEVELS_DOWN + 1):
        deeper = []
        for folder in level:
            if _SPEAKER.fullmatch(folder.name):
                speakers.setdefault(folder.name.lower(), []).append(folder)
            else:
                deeper += subfolders(folder)
        level = deeper
    return speakers


def _split_list(sources: Sources, folders: list[Path]) -> Path:
    found = (child(folder, name) for name in _LISTS for folder in folders)
    if given := next(filter(None, found), None):
        return given
    remedy = f"Put {_LISTS[1]} or MiniSUPERB's {_LISTS[0]} into {folders[0]}."
    try:
        return sources.list_file(VOXCELEB_AUTHORS_LIST, remedy)
    except UnreachableError as error:
        with suppress(UnreachableError):
            return sources.list_file(VOXCELEB_SPLIT, remedy)
        raise error
