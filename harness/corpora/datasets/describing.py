"""Gives each dataset of a run what --column and --audio-root say of it."""

from dataclasses import replace
from pathlib import Path

from harness.corpora.datasets.dataset import Dataset, Declared
from harness.errors import InputError


def described(
    datasets: list[Dataset], columns: tuple[Declared, ...], root: Path | None
) -> list[Dataset]:
    if not datasets:
        raise InputError(
            "--column and --audio-root describe a dataset, and this run has none.",
            "Add --dataset NAME=PATH.",
        )
    return [
        replace(each, columns=each.columns + columns, audio_root=root or each.audio_root)
        for each in datasets
    ]
