"""What columns and splits are called, and how numbers and times are written."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Literal
from unicodedata import normalize

from harness.corpora.split import Split
from harness.errors import InputError

Role = Literal[
    "path", "label", "topic", "text", "speaker", "split", "start", "end", "duration", "id"
]
Hint = Literal[
    "person", "source", "split", "fold", "start", "end", "duration", "channel",
    "class", "amount", "item", "setting", "detail",
]  # fmt: skip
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

# A hint settles nothing by itself: the column's values have to bear it out.
_HINTS: dict[Hint, str] = {
    "person": "speaker spk spkr talker actor participant subject subj patient person user caller "
    "child infant singer reader informant volunteer individual pid "
    "sprecher spreker locuteur hablante locutor falante parlante 说话人 話者 화자 диктор",
    "source": "group source src session recording rec call conversation dialog dialogue meeting "
    "interview video episode chapter file original family url",
    "split": "split partition",
    "fold": "fold kfold cv cvfold",
    "start": "start begin beg onset from tmin xmin tstart tbeg",
    "end": "end stop finish offset to until till tmax xmax tend",
    "duration": "duration dur length len",
    "channel": "channel chan ch side kanal canal",
    "class": "label class category cat type band bin target digit",
    "amount": "value age mos score rating severity arousal activation valence dominance height "
    "weight year intelligibility fluency quality snr confidence",
    "item": "utterance utt segment sample take repetition rep trial attempt row index idx line "
    "item stimulus vowel syllable",
    "setting": "annotator rater labeler labeller listener judge coder transcriber reviewer by "
    "site location place city region country room environment noise condition device mic "
    "microphone task style topic domain genre version date day",
    "detail": "note comment remark description gender sex timestamp vote upvote downvote rate "
    "sr samplerate size byte bit depth format codec channels count licence license sentence "
    "prompt phrase text transcript transcription locale language lang",
}
_HINTED = {word: hint for hint, words in _HINTS.items() for word in words.split()}
_IDENTIFYING = ("id", "ids", "uid", "uuid", "no", "nr", "num", "number", "code", "name", "key")
_GLUED = re.compile(f"(.+?)(?:{'|'.join(_IDENTIFYING)}|time)?s?")

_UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "minutes": "mins minute minutes",
    "samples": "sample samples",
    "frames": "frame frames",
}
UNITS = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}
_TIME = re.compile(
    f"((?:start|begin|end|stop)(?:time)?|offset|onset|duration)(?:in)?({'|'.join(UNITS)})"
)

_DECIMAL = r"(?:\d{1,30}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0*\d\d?)?"
_NUMBER = re.compile(rf"[-+]?{_DECIMAL}")
_CLOCK = re.compile(rf"(?:(\d) days?,? )?(?:(?:(\d{{1,3}}):)?(\d{{1,4}}):)?\+?({_DECIMAL})|0 days")

_SPLIT_WORDS: dict[WrittenSplit, str] = {
    "train": "train training trn entrenamiento treino treinamento entraînement apprentissage "
    "训练 训练集",
    "dev": "dev devel development val valid validation validación validação validierung "
    "验证 验证集",
    "test": "test testing tst prueba teste 测试 测试集",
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
    return _ROLES.get(timed[1] if timed else plain(name))


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+", spaced.casefold())


@lru_cache(maxsize=1024)
def hint_of(name: str) -> Hint | None:
    """By its last telling word: 'Speaker No' is of a person, and 'speaker_age' an amount."""
    words = words_of(name)
    if len(words) > 1 and words[0] in ("n", "num", "number", "total"):
        return "detail"
    while len(words) > 1 and words[-1] in (*_IDENTIFYING, *UNITS, "time", "in", "at", "idx"):
        words.pop()
    glued = _GLUED.fullmatch(words[-1]) if words else None
    return glued and (_HINTED.get(glued[0]) or _HINTED.get(glued[1]))


def is_called_an_id(name: str) -> bool:
    return bool(set(words_of(name)[-1:]) & set(_IDENTIFYING)) or name.endswith("ID")


def unit_of(name: str) -> str | None:
    timed = _TIME.fullmatch(plain(name))
    words = [timed[2]] if timed else reversed(words_of(name))
    return next(filter(None, map(UNITS.get, words)), None)


def split_called(word: str) -> WrittenSplit | None:
    return _SPLITS.get(normalize("NFKC", word).casefold())


def split_within(name: str) -> WrittenSplit | None:
    """The one split that a name such as cuts_train.jsonl or dev-clean mentions."""
    splits = {split_called(word) for word in words_of(name)} - {None}
    return splits.pop() if len(splits) == 1 else None


def fold_called(word: str) -> str | None:
    found = re.fullmatch(r"fold[\W_]*(\d+)", word.casefold())
    return found and found[1]


def is_mostly(holds: Callable[[str], bool], cells: list[str]) -> bool:
    """Of a column's first values. A few odd ones are faults, to be named with their lines."""
    first = list(islice(filter(None, cells), 200))
    return sum(map(holds, first)) >= 0.8 * len(first) > 0


def read_or_none(read: Callable[[str], float], cells: list[str]) -> list[float | None]:
    """A cell that cannot be read is named later, with its line."""
    found = {}
    for cell in set(cells):
        with suppress(InputError):
            found[cell] = read(cell)
    return list(map(found.get, cells))


def is_number(written: str) -> bool:
    return bool(_NUMBER.fullmatch(_in_ascii(written)))


def number(written: str) -> float:
    """-3.5 or -3,5."""
    _refuse_a_comma_in_doubt(written, "number")
    if not is_number(written):
        raise InputError(f"'{written}' is not a number.", "Correct it, or remove the row.")
    return float(_in_ascii(written).replace(",", "."))


def is_time(written: str) -> bool:
    return bool(_CLOCK.fullmatch(_in_ascii(written)))


def seconds(written: str) -> float:
    """75.5, 75,5, 1:15.5, 0:01:15.5 or, as pandas writes it, 0 days 00:01:15.5 and 0 days."""
    _refuse_a_comma_in_doubt(written, "time")
    clock = _CLOCK.fullmatch(_in_ascii(written))
    if not clock:
        raise InputError(
            f"'{written}' is not a time.", "Give times in seconds from the start of the recording."
        )
    days, hours, minutes, rest = clock.groups("0")
    whole_minutes = (24 * int(days) + int(hours)) * 60 + int(minutes)
    return 60 * whole_minutes + float(rest.replace(",", "."))


def _in_ascii(written: str) -> str:
    return normalize("NFKC", written).replace("\N{MINUS SIGN}", "-")


def _refuse_a_comma_in_doubt(written: str, what: str) -> None:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", written):
        raise InputError(
            f"the comma in the {what} '{written}' may mark decimals or thousands.",
            f"Write {what}s with a decimal point and no other separator.",
        )
