"""A folder with one folder of recordings for each class."""

from pathlib import Path

from harness.corpora.datasets.columns import split_called
from harness.corpora.datasets.listing import Listing
from harness.corpora.datasets.problems import Place
from harness.corpora.recordings import recordings_under
from harness.errors import InputError


def read_class_folders(folder: Path, listing: Listing) -> None:
    classes = set()
    for path in recordings_under(folder):
        label, *below = path.relative_to(folder).parts
        if below:
            classes.add(label)
            listing.add(Place(path), {"path": str(path), "label": label}, [folder])
        else:
            listing.problems.add(
                Place(path),
                "it lies in no class's folder.",
                "Move each recording into the folder of its class, or list them in a table.",
            )
    if all(map(split_called, classes)):
        raise InputError(
            f"{folder} has recordings, but no labels.",
            "Put them in one folder for each class, or list them in a table such as metadata.csv "
            "with the columns path and label.",
        )
