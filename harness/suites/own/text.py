"""Normalises the user's transcripts, whatever their script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

CHARACTERS_METHOD = (
    "Transcripts were put in Unicode form NFKC and in lower case. Punctuation became a space, "
    "except % & @ # and an apostrophe within a word. Invisible characters were removed, except "
    "joiners within a word. Accents and other marks were kept."
)
UNSPACED_METHOD = (
    "Most letters are of a script that does not space its words, so spaces next to such letters "
    "were removed, and WER means little."
)
TOKENS_METHOD = (
    "Transcripts were put in Unicode form NFC and cut into tokens at spaces. Case and symbols "
    "were kept."
)

# How the Unicode names of their characters begin.
_UNSPACED_SCRIPTS = re.compile("CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|THAI|LAO|KHMER|MYANMAR|TIBETAN")
# Unicode calls these punctuation, but they are read aloud, or part Tibetan's syllables.
_SPOKEN = "%&@#\N{TIBETAN MARK INTERSYLLABIC TSHEG}"
_WITHIN_WORDS = "'\N{MIDDLE DOT}\N{HEBREW PUNCTUATION GERESH}\N{HEBREW PUNCTUATION GERSHAYIM}"
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_VIRAMA = 9
_RESPELLED = str.maketrans(
    dict.fromkeys("\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}`", "'")
    # Python would give Turkish's dotted capital a second dot.
    | {"\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}": "i", "\N{ZERO WIDTH SPACE}": " "}
)
_CONTEXTUAL = re.compile(f"([{_JOINERS}])[{_JOINERS}]*|[{_WITHIN_WORDS}]")


def as_characters(text: str) -> str:
    composed = unicodedata.normalize("NFC", text).translate(_RESPELLED)
    text = "".join(map(_kept, unicodedata.normalize("NFKC", composed).lower()))
    return " ".join(unicodedata.normalize("NFC", _CONTEXTUAL.sub(_in_context, text)).split())


def as_tokens(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_unspaced(texts: Iterable[str]) -> bool:
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    letters = {each: count for each, count in counts.items() if _is_letter(each)}
    unspaced = sum(count for each, count in letters.items() if _is_of_unspaced_script(each))
    return 2 * unspaced > sum(letters.values())


def without_spacing(text: str) -> str:
    """Text that was cut into words then equals text that was not. Latin words stay apart."""

    def space(found: re.Match[str]) -> str:
        around = text[found.start() - 1], text[found.end()]
        return "" if any(map(_is_of_unspaced_script, around)) else " "

    return re.sub(" ", space, text)


@cache
def _kept(character: str) -> str:
    category = unicodedata.category(character)
    if character in _SPOKEN + _WITHIN_WORDS + _JOINERS:
        return character
    if category[0] == "P" or category == "Cc":
        return " "
    name = unicodedata.name(character, "")
    is_decoration = name.startswith(("VARIATION SELECTOR", "ARABIC TATWEEL"))
    return "" if category in ("Cf", "Cs") or is_decoration else character


def _in_context(found: re.Match[str]) -> str:
    text, start, end, joiner = found.string, found.start(), found.end(), found[1]
    before, after = text[start - 1] if start else " ", text[end : end + 1] or " "
    # After a virama, a joiner changes the letter even at the end of a word.
    is_inside = _is_letter(after) or (joiner and unicodedata.combining(before) == _VIRAMA)
    if _is_letter(before) and is_inside:
        return found[0][0]
    return "" if joiner else " "


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


@cache
def _is_of_unspaced_script(character: str) -> bool:
    return bool(_UNSPACED_SCRIPTS.match(unicodedata.name(character, "")))
