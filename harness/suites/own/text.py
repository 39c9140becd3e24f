"""Normalises the user's transcripts, whatever their script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

CHARACTERS_METHOD = (
    "Transcripts were put in Unicode form NFKC, with Thai and Lao letters kept whole, and in "
    "lower case. Tags in <>, [] or {} were removed. All forms of the apostrophe became one. "
    "Punctuation became a space, except signs that are read aloud, such as % & @ #, and an "
    "apostrophe within a word. Punctuation that stands inside words, as Armenian's does, was "
    "removed, as were invisible characters other than joiners within a word. Accents and other "
    "marks were kept."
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
_SPOKEN = "%&@#\N{ARABIC PERCENT SIGN}\N{TIBETAN MARK INTERSYLLABIC TSHEG}၌၍၎၏"
# By their Unicode names, characters that stand inside a word and are no part of its spelling.
_DECORATIONS = re.compile(
    "VARIATION SELECTOR|ARABIC TATWEEL|GRAPHEME JOINER|MONGOLIAN NIRUGU"
    "|ARMENIAN (EMPHASIS|EXCLAMATION|QUESTION|ABBREVIATION) MARK"
)
# Quotation marks, accents, the prime, and Armenian's, Hebrew's and Greek's own.
_APOSTROPHES = "\u2018\u2019\u201b`\u00b4\u2032\u055a\u05f3\u0384\u1fbd\u1fbf"
# The modifier letters and the saltillo are never quotation marks, so they count at a word's edge.
_APOSTROPHE_LETTERS = re.compile("[\u02b9\u02bb\u02bc\u02bd\ua78c]")
_WITHIN_WORDS = "'\N{MIDDLE DOT}\N{HEBREW PUNCTUATION GERSHAYIM}"
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_VIRAMA = 9
_RESPELLED = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | {"\N{ZERO WIDTH SPACE}": " "})
_CONTEXTUAL = re.compile(f"([{_JOINERS}])[{_JOINERS}]*|[{_WITHIN_WORDS}]")
# Not `a < b > c`, nor <<a quotation>>.
_TAG = re.compile(r"(?<!<)<[^<>\s][^<>]*(?<!\s)>|\[[^\[\]]*\]|\{[^{}]*\}")
_THAI_TONE, _LAO_TONE = "([\u0e48-\u0e4b]?)", "([\u0ec8-\u0ecb]?)"
# What NFKC takes apart, or keyboards give in pieces and in any order, and the one way to write it.
_RETYPED = {
    f"\u0e4d{_THAI_TONE}\u0e32{_THAI_TONE}": "\\1\\2\N{THAI CHARACTER SARA AM}",
    f"\u0ecd{_LAO_TONE}\u0eb2{_LAO_TONE}": "\\1\\2\N{LAO VOWEL SIGN AM}",
    "([\u0e48-\u0e4b\u0ec8-\u0ecb])([\u0e31\u0e34-\u0e37\u0eb1\u0eb4-\u0eb7\u0ebb])": r"\2\1",
    "เเ": "แ",
    "ເເ": "ແ",
    "ຫນ": "ໜ",
    "ຫມ": "ໝ",
    "(?<=[א-ת])(?:[\"\u201d]|'')(?=[א-ת])": "\N{HEBREW PUNCTUATION GERSHAYIM}",
    # Python gives Turkish's dotted capital a second dot.
    "i\N{COMBINING DOT ABOVE}+": "i",
}
_ANY_RETYPED = re.compile("|".join(_RETYPED))
# Only Turkish and the languages that are spelt like it have these letters.
_TURKISH_WORD = re.compile(r"\b(?=\w*I)\w*[ıİğĞ]\w*")
_DOTLESS = str.maketrans({"I": "\N{LATIN SMALL LETTER DOTLESS I}"})


def as_characters(text: str, *, dotless: bool = False) -> str:
    """With `dotless`, I is the capital of the dotless i in every word, as it is in Turkish."""
    text = _TAG.sub(" ", _compatible(text))
    if dotless:
        text = text.translate(_DOTLESS)
    text = _TURKISH_WORD.sub(lambda word: word[0].translate(_DOTLESS), text).lower()
    if _ANY_RETYPED.search(text):
        for typed, normal in _RETYPED.items():
            text = re.sub(typed, normal, text)
    text = _CONTEXTUAL.sub(_in_context, "".join(map(_kept, text)))
    return " ".join(unicodedata.normalize("NFC", _APOSTROPHE_LETTERS.sub("'", text)).split())


def is_only_tags(text: str) -> bool:
    return bool(_TAG.search(_compatible(text))) and not as_characters(text)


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


def _compatible(text: str) -> str:
    """NFKC alone would make an accent that stands for an apostrophe into a space and a mark."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFC", text).translate(_RESPELLED))


@cache
def _kept(character: str) -> str:
    category = unicodedata.category(character)
    if character in _SPOKEN + _WITHIN_WORDS + _JOINERS:
        return character
    if category in ("Cf", "Cs") or _DECORATIONS.search(unicodedata.name(character, "")):
        return ""
    return " " if category[0] == "P" or category == "Cc" else character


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
