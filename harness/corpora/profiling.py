"""The lengths of the 32 utterances on which the SUPERB Challenge counts cost."""

import csv

from harness.basics.bundled import PACKAGE
from harness.results.run import ProfiledUtterance, UtteranceSet

STANDARD_ID = "superb-32"


def standard_lengths() -> UtteranceSet:
    lines = (PACKAGE / "data" / "utterances.csv").read_text(encoding="utf-8").splitlines()
    utterances = [ProfiledUtterance.model_validate(row) for row in csv.DictReader(lines)]
    return UtteranceSet(id=STANDARD_ID, utterances=utterances)
