"""VoiceBank-DEMAND, as published at 48 kHz or resampled into folders that end in _16k."""

from dataclasses import dataclass
from pathlib import Path

from harness.corpora.catalogue import Sources
from harness.corpora.clips import Premixed
from harness.corpora.folders import files_by_stem, find_part
from harness.corpora.split import Split
from harness.errors import InputError

DEV_SPEAKERS = ("p226", "p287")

_RATES = ("_16k", "")
_PARTS = [
    f"{side}_{part}_wav{rate}"
    for side in ("noisy", "clean")
    for part in ("trainset_28spk", "testset")
    for rate in _RATES
]


@dataclass(frozen=True)
class Pairs:
    noisy_folder: Path
    clean_folder: Path
    noisy: dict[str, Path]
    clean: dict[str, Path]

    @classmethod
    def find(cls, sources: Sources, split: Split) -> "Pairs":
        part = "testset" if split == "test" else "trainset_28spk"
        noisy_folder, clean_folder = _folders(sources, part)
        noisy = {
            name: path
            for name, path in files_by_stem(noisy_folder, ".wav").items()
            if split == "test" or name.startswith(DEV_SPEAKERS) == (split == "dev")
        }
        return cls(noisy_folder, clean_folder, noisy, files_by_stem(clean_folder, ".wav"))

    def clip(self, name: str) -> Premixed:
        if name not in self.clean:
            raise InputError(
                f"{self.noisy[name]} has no clean counterpart in {self.clean_folder}.",
                "Unpack the clean archive again.",
            )
        return Premixed(name, (self.noisy[name], self.clean[name]))


def _folders(sources: Sources, part: str) -> tuple[Path, Path]:
    """The noisy and the clean folder, at one rate so that they stay aligned."""
    names = [f"{side}_{part}_wav" for side in ("noisy", "clean")]
    roots = {name: sources.root("voicebank", name) for name in names}
    for rate in _RATES:
        noisy, clean = (find_part(root, name + rate, _PARTS) for name, root in roots.items())
        if noisy and clean:
            return noisy, clean
    raise InputError(
        f"{roots[names[0]]} does not hold both {names[0]} and {names[1]}, with or without _16k.",
        "Point --data voicebank= at VoiceBank-DEMAND, or leave it out to have that downloaded.",
    )
