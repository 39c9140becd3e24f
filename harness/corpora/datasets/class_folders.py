"""A folder with one folder of recordings for each class."""

import re
from pathlib import Path

from harness.corpora.datasets.columns import WrittenSplit, fold_called, split_called, split_within
from harness.corpora.datasets.problems import Place
from harness.corpora.datasets.sheet import Sheet, text_lines
from harness.corpora.recordings import recordings_under
from harness.errors import InputError


def read_class_folders(folder: Path, sheet: Sheet) -> None:
    """The parts of a file's name are columns too: name1, name2 and so on."""
    classes, own_split = set(), sheet.split
    paths = {path.relative_to(folder): path for path in recordings_under(folder)}
    listed = {} if own_split else _listed_splits(folder, {each.as_posix() for each in paths})
    for inside, path in paths.items():
        label, *below = inside.parts
        if not below:
            sheet.problems.add(
                Place(path),
                "it lies in no class's folder.",
                "Move each recording into the folder of its class, or list them in a table.",
            )
        elif label == "_background_noise_":
            if (note := "The folder of background noise was left out.") not in sheet.notes:
                sheet.notes.append(note)
        else:
            classes.add(label)
            sheet.split = listed.get(inside.as_posix(), "train") if listed else own_split
            parts = {f"folder{n}": part for n, part in enumerate(below[:-1], start=2)}
            parts |= {f"name{n}": part for n, part in enumerate(re.split("[-_]", path.stem), 1)}
            sheet.derived.update(parts)
            # As Speech Commands names its files.
            speaker = {"speaker": parts["name1"]} if parts.get("name2") == "nohash" else {}
            sheet.add(Place(path), {"path": str(path), "label": label} | speaker | parts, [folder])
    sheet.split = own_split
    if all(split_called(name) or fold_called(name) for name in classes):
        raise InputError(
            f"{folder} has recordings, but no labels.",
            "Put them in one folder for each class, or list them in a table such as metadata.csv "
            "with the columns path and label.",
        )


def _listed_splits(folder: Path, recordings: set[str]) -> dict[str, WrittenSplit]:
    """From lists such as testing_list.txt. What none of them names is for training."""
    listed: dict[str, WrittenSplit] = {}
    for path in sorted(folder.glob("*.txt")):
        if split := split_within(path.name):
            names = (
                line.strip().replace("\\", "/").removeprefix("./") for line in text_lines(path)
            )
            for name in recordings.intersection(names):
                if listed.setdefault(name, split) != split:
                    raise InputError(
                        f"{path} lists {name}, which is in the {listed[name]} split too.",
                        "Keep it in one of the lists.",
                    )
    return listed
