"""The lengths of the 32 utterances on which the SUPERB Challenge counts cost."""

from harness.basics.bundled import data_rows
from harness.results.run import ProfiledUtterance, UtteranceSet

STANDARD_ID = "superb-32"


def standard_lengths() -> UtteranceSet:
    utterances = [ProfiledUtterance.model_validate(row) for row in data_rows("utterances.csv")]
    return UtteranceSet(id=STANDARD_ID, utterances=utterances)
