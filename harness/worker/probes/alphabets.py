"""How transcripts become CTC's symbols, and symbols become text again."""

from collections.abc import Iterable
from typing import Protocol

from harness.contract.probes import Spelling
from harness.worker.heads.modules import SYMBOLS

BLANK, PAD, END, UNKNOWN, WORD_END = range(5)
_LETTERS = dict(enumerate("ETAONIHSRDLUMCWFGYPBVK'XJQZ", WORD_END + 1))
_SYMBOLS = {letter: symbol for symbol, letter in _LETTERS.items()}
_SPELLINGS = {BLANK: "", END: "", WORD_END: " ", **_LETTERS}


class Alphabet(Protocol):
    # With the blank.
    size: int

    def reference(self, label: str) -> str: ...

    def encode(self, label: str) -> list[int]: ...

    def decode(self, symbols: list[int]) -> str: ...


class English:
    """The paper's."""

    size = SYMBOLS

    def reference(self, label: str) -> str:
        return " ".join(label.upper().split())

    def encode(self, label: str) -> list[int]:
        symbols = []
        for word in label.upper().split():
            symbols += [_SYMBOLS.get(letter, UNKNOWN) for letter in word] + [WORD_END]
        return [*symbols, END]

    def decode(self, symbols: list[int]) -> str:
        """PAD and UNKNOWN each stand as one wrong character."""
        text = "".join(_SPELLINGS.get(symbol, "\N{REPLACEMENT CHARACTER}") for symbol in symbols)
        return " ".join(text.split())


class FromText:
    """The characters or tokens of the training text. No other is ever written, so it is missed."""

    def __init__(self, labels: Iterable[str], *, tokens: bool) -> None:
        self._separator = " " if tokens else ""
        self._units = ["", *sorted({unit for label in labels for unit in self._split(label)})]
        self._symbols = {unit: symbol for symbol, unit in enumerate(self._units)}
        self.size = len(self._units)

    def reference(self, label: str) -> str:
        return label

    def encode(self, label: str) -> list[int]:
        return [self._symbols[unit] for unit in self._split(label) if unit in self._symbols]

    def decode(self, symbols: list[int]) -> str:
        return " ".join(self._separator.join(self._units[symbol] for symbol in symbols).split())

    def _split(self, label: str) -> list[str]:
        return label.split() if self._separator else list(label)


def alphabet_of(spelling: Spelling, labels: Iterable[str]) -> Alphabet:
    return English() if spelling == "english" else FromText(labels, tokens=spelling == "tokens")
