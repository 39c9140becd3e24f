"""Finds a corpus's folders and files, at whichever level the user points."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from harness.basics.paths import user_path
from harness.errors import InputError

# Enough for the parent of Libri2Mix/wav16k/min, or for a speaker's chapter from its subset.
LEVELS_DOWN = 4
_LEVELS_UP = 3


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be read: {error.strerror}.",
        "Check that it exists, that any link leads somewhere, and that you may read it.",
    )


def existing_folder(path: Path, option: str) -> Path:
    folder = user_path(path)
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}.", f"Give {option} a folder; unpack any archive.")
    # Links stay as they are: a link's name may be all that says which part of a corpus it is.
    return folder.resolve() if ".." in folder.parts else folder.absolute()


def files_under(folder: Path) -> list[Path]:
    """Every visible file, in a fixed order. Links are followed, and no folder is entered twice."""
    entered: set[Path] = set()

    def walk(current: Path) -> Iterator[Path]:
        if (real := current.resolve()) in entered:
            return
        entered.add(real)
        try:
            entries = _visible(current)
        except OSError as error:
            raise unreadable(current, error) from None
        for entry in entries:
            if _is_folder(entry):
                yield from walk(Path(entry))
            else:
                yield Path(entry)

    return list(walk(folder))


def files_by_stem(folder: Path, suffix: str) -> dict[str, Path]:
    """A corpus's recordings by their lower-case ids.

    People convert corpora between WAV and FLAC. Where both are there, `suffix` is the original.
    """
    found: dict[str, dict[str, Path]] = {".wav": {}, ".flac": {}}
    for path in files_under(folder):
        alike = found.get(path.suffix.lower(), {})
        if (twin := alike.setdefault(path.stem.lower(), path)) != path:
            raise InputError(f"{path} and {twin} have the same id.", "Remove one of them.")
    return found[".wav"] | found[".flac"] | found[suffix]


def subfolders(folder: Path) -> list[Path]:
    """A folder that cannot be listed has none: searches pass through other people's folders."""
    try:
        return [Path(entry) for entry in _visible(folder) if _is_folder(entry)]
    except OSError:
        return []


def child(folder: Path, name: str) -> Path | None:
    """The file or folder with this lower-case name, in whatever letter case it has on disk."""
    try:
        return next((Path(e) for e in _visible(folder) if e.name.lower() == name), None)
    except OSError:
        return None


def nearest(root: Path, matches: Callable[[Path], bool]) -> Path | None:
    """The matching folder that lies least deep, be it the root itself."""
    level = [root]
    for depth in range(LEVELS_DOWN + 1):
        if depth:
            level = [child for folder in level for child in subfolders(folder)]
        found = list({folder.resolve(): folder for folder in level if matches(folder)}.values())
        if len(found) > 1:
            raise InputError(
                f"Either of {found[0]} and {found[1]} could be meant.",
                "Point --data at the right one.",
            )
        if found:
            return found[0]
    return None


def enclosing(root: Path, names: Collection[str]) -> Path | None:
    """The folder with one of these names that the root is, or lies just inside."""
    chain = [root, *root.parents][: _LEVELS_UP + 1]
    return next((folder for folder in chain if folder.name.lower() in names), None)


def find_part(root: Path, name: str, parts: Collection[str]) -> Path | None:
    """The folder `name`: at or below the root, or beside whichever of `parts` the root is in."""
    if below := nearest(root, lambda folder: folder.name.lower() == name):
        return below
    inside = enclosing(root, parts)
    return inside and child(inside.parent, name)


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    return sorted(visible, key=lambda entry: entry.name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of links
        return False
