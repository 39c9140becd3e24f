"""What must be known of a whole dataset's transcripts before one of them is normalised."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.corpora.datasets.listing import Listing
from harness.suites.own.text import as_characters, is_only_tags

_LANGUAGE_COLUMN = re.compile(r"(lang|language|locale)(id|code|name)?")
_WITH_DOTLESS_I = re.compile(
    r"(tr|tur|turkish|türkçe|az|aze|azj|azeri|azerbaijani|crh|gag)(?![a-z])", re.IGNORECASE
)
# Of all forms of i in Turkish and Azerbaijani, over a third are those that other languages lack.
_LEAST_TURKISH_SHARE = 0.25
_HALF_FORM = "\N{MALAYALAM SIGN VIRAMA}\N{ZERO WIDTH JOINER}"
_ARABIC_YEH = "\N{ARABIC LETTER YEH}"
# Letters that keyboards type in two ways, though Unicode does not call those the same.
_TYPINGS = {
    _ARABIC_YEH: "\N{ARABIC LETTER FARSI YEH}",
    "\N{ARABIC LETTER KAF}": "\N{ARABIC LETTER KEHEH}",
    "ş": "ș",
    "ţ": "ț",
    "եվ": "եւ",
    "ত্\N{ZERO WIDTH JOINER}": "ৎ",
    **{full + _HALF_FORM: chillu for full, chillu in zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True)},
}
# In Pashto the two forms of yeh are two letters, and Turkish spells with the cedilla.
_KEPT_APART_BY = {_ARABIC_YEH: "[ټډړږښڼۍ]", "ş": "ğ"}


@dataclass(frozen=True)
class Orthography:
    # The languages, as the dataset names them, in which I is the capital of the dotless i.
    dotless: frozenset[str] = frozenset()
    # Of the letters that the dataset types in both ways, the typing that goes and the one kept.
    retyped: tuple[tuple[str, str], ...] = ()

    def normal(self, text: str, cells: Mapping[str, str]) -> str:
        """`cells` are those of its row, by their columns' plain names."""
        text = as_characters(text, dotless=_language(cells) in self.dotless)
        for typed, kept in self.retyped:
            text = text.replace(typed, kept)
        return text

    @property
    def method(self) -> list[str]:
        """Sentences for the report, beyond those that hold for all text."""
        sentences = []
        if self.dotless:
            sentences.append("In Turkish and languages spelt like it, I became the dotless i.")
        if letters := ", ".join(kept for _, kept in self.retyped):
            sentences.append(f"These were typed in two ways, which were made one: {letters}.")
        return sentences


def transcripts_of(listing: Listing) -> Orthography:
    """Also takes the rows that have no words out of the listing, and adds to its notes."""
    spoken = [row for row in listing.rows if not is_only_tags(row.answer)]
    if spoken and (silent := len(listing.rows) - len(spoken)):
        listing.rows[:] = spoken
        listing.notes.append(f"Left out, as their transcripts are only tags: {silent:,}.")
    orthography = orthography_of((row.answer, row.cells) for row in spoken)
    listing.notes.extend(orthography.method)
    return orthography


def orthography_of(transcripts: Iterable[tuple[str, Mapping[str, str]]]) -> Orthography:
    """From each transcript with its row's cells."""
    by_language = defaultdict(list)
    for text, cells in transcripts:
        by_language[_language(cells)].append(unicodedata.normalize("NFKC", text))
    texts = {language: " ".join(each) for language, each in by_language.items()}
    everything = " ".join(texts.values()).lower()
    return Orthography(
        frozenset(language for language, text in texts.items() if _has_dotless_i(language, text)),
        tuple(pair for pair in _TYPINGS.items() if _is_typed_both_ways(*pair, everything)),
    )


def _language(cells: Mapping[str, str]) -> str:
    return next((cell for name, cell in cells.items() if _LANGUAGE_COLUMN.fullmatch(name)), "")


def _has_dotless_i(language: str, text: str) -> bool:
    turkish, common = (sum(map(text.count, forms)) for forms in ("ıİ", "iI"))
    is_evident = turkish > _LEAST_TURKISH_SHARE * (turkish + common)
    return is_evident or bool(_WITH_DOTLESS_I.match(language.strip()))


def _is_typed_both_ways(typed: str, kept: str, text: str) -> bool:
    is_another_letter = typed in _KEPT_APART_BY and re.search(_KEPT_APART_BY[typed], text)
    return typed in text and kept in text and not is_another_letter
