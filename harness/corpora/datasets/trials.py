"""A list of trials: pairs of recordings, and whether one speaker says both."""

import re
from pathlib import Path

from harness.corpora.datasets.columns import role_of, words_of
from harness.corpora.datasets.finding import Files
from harness.corpora.datasets.names import TRUTHS, as_name
from harness.corpora.datasets.roles import Roles, option
from harness.errors import InputError

_SAME = TRUTHS | dict.fromkeys(["target", "tgt", "same", "genuine", "match"], True)
_SAME |= dict.fromkeys(["nontarget", "imp", "impostor", "imposter", "different", "diff"], False)
# Without these, the names of a pair's columns are the same.
_ORDINALS = re.compile(r"a|b|x|y|left|right|first|second|enroll?(ment)?|ref(erence)?|test|probe")


def is_same(cell: str) -> bool | None:
    return _SAME.get(re.sub(r"[\s_-]", "", as_name(cell)))


def choose_paths(roles: Roles, found: dict[str, Files], requested: str | None) -> bool:
    """Gives the role path to one column, or to the two of a list of trials. True for the latter."""
    sheet, keys = roles.sheet, list(found)
    if not keys:
        raise InputError(
            f"{sheet.path} has no column of audio files: {', '.join(sheet.names.values())}.",
            "Name it with --column path=NAME, and say where the files lie with --audio-root DIR.",
        )
    if len(keys) == 1:
        roles.columns["path"] = keys
        return False
    verdicts = [
        key
        for key in ([requested] if requested else roles.open())
        if len(sheet.values(key)) < 10 and {*map(is_same, sheet.values(key))} >= {True, False}
    ]
    verdicts = [key for key in verdicts if role_of(key) == "label"] or verdicts
    stems = {
        tuple(word for word in words_of(sheet.names[key]) if not _ORDINALS.fullmatch(word))
        for key in keys
    }
    is_pair = len(keys) == 2 and (
        len(stems) == 1 or bool(roles.one("path")) or sheet.dataset.kind == "verification"
    )
    if is_pair and len(verdicts) == 1 and sheet.dataset.kind in (None, "verification"):
        roles.columns["path"] = [key for key in sheet.names if key in keys]
        roles.give("label", verdicts[0])
        return True
    named = [key for key in keys if role_of(key) == "path"]
    if len(named) == 1 and not (is_pair or verdicts):
        roles.give("path", named[0])
        return False
    options = [option("path", sheet.names[key]) for key in keys]
    raise InputError(
        f"{sheet.path} names recordings in several columns: {', '.join(map(roles.shown, keys))}.",
        f"Add {' or '.join(options)}. For a list of trials add both, with a label of 1 or 0.",
    )


def speakers_by_folder(trials: list[tuple[Path, Path, bool]]) -> dict[Path, str]:
    """VoxCeleb keeps a folder for each speaker. That holds here only if every trial agrees."""
    for up in (-2, -3):
        paths = {path for one, other, _ in trials for path in (one, other)}
        names = {path: "".join(path.parts[up:][:1]) for path in paths}
        if all((names[one] == names[other]) == same for one, other, same in trials):
            return names
    return {}
