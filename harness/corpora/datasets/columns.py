"""What columns and splits are called, and how times are written."""

import re
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

from harness.corpora.split import Split
from harness.errors import InputError

Role = Literal[
    "path", "label", "topic", "text", "speaker", "split", "start", "end", "duration", "id"
]
# "eval" is dev beside a test split, and otherwise test.
WrittenSplit = Split | Literal["eval"]

PHONE_COLUMNS = ("phones", "phonemes", "phn")

# As `plain` spells them. A topic is a label, unless a column is called just that.
_NAMES: dict[Role, str] = {
    "path": "path paths file filename filepath audio audiofile audiofilename audiofilepath "
    "audiopath wav wavfile wavfilename wavpath relativepath recording clip",
    "label": "label labels class classname category target",
    "topic": "emotion emo language lang keyword word command accent dialect intent digit",
    "text": "text transcript transcription sentence words wrd " + " ".join(PHONE_COLUMNS),
    "speaker": "speaker speakers speakerid speakername spk spkid spkr clientid talker actor "
    "actorid participant participantid",
    "split": "split set subset partition",
    "start": "start starttime begin begintime offset onset",
    "end": "end endtime stop stoptime",
    "duration": "duration dur length",
    "id": "id index key uttid utteranceid unnamed0 samplerate samplingrate wavfilesize",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_TIME = re.compile(r"((?:start|begin|end|stop)(?:time)?|offset|onset|duration)(.+)")
_SECONDS = ("s", "sec", "secs", "second", "seconds")
_OTHER_UNITS = ("ms", "msec", "milliseconds", "sample", "samples", "frame", "frames")

_SPLIT_WORDS: dict[WrittenSplit, str] = {
    "train": "train training",
    "dev": "dev devel development val valid validation",
    "test": "test testing",
    "eval": "eval evaluation",
}
_SPLITS = {word: split for split, words in _SPLIT_WORDS.items() for word in words.split()}


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """'File name', 'file_name' and 'FileName' are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=1024)
def role_of(name: str) -> Role | None:
    timed = _TIME.fullmatch(plain(name))
    if timed and timed[2] in _SECONDS:
        return _ROLES[timed[1]]
    return _ROLES.get(plain(name))


def is_in_other_units(name: str) -> bool:
    timed = _TIME.fullmatch(plain(name))
    return bool(timed and timed[1] != "duration" and timed[2] in _OTHER_UNITS)


def split_called(word: str) -> WrittenSplit | None:
    return _SPLITS.get(normalize("NFKC", word).casefold())


def split_within(name: str) -> WrittenSplit | None:
    """The one split that a name such as cuts_train.jsonl or dev-clean mentions."""
    splits = {split_called(word) for word in re.split(r"[\W\d_]+", name)} - {None}
    return splits.pop() if len(splits) == 1 else None


def seconds(written: str) -> float:
    """75.5, 75,5, 1:15.5 or 0:01:15.5."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):
        raise InputError(
            f"the comma in the time '{written}' may mark decimals or thousands.",
            "Write times with a decimal point and no other separator.",
        )
    clock = re.fullmatch(
        r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?\+?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0*\d\d?)?)",
        normalize("NFKC", written),
    )
    if not clock:
        raise InputError(
            f"'{written}' is not a time.", "Give times in seconds from the start of the recording."
        )
    hours, minutes, rest = clock.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", "."))
