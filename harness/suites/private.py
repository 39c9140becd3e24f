"""A dataset's real names. Jobs never get them, and a run only with --include-private."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.contract.probes import Output
from harness.corpora.datasets.problems import Place
from harness.results.tasks import TaskRecord


class Origin(NamedTuple):
    path: Path
    # In seconds. No end means the file's.
    start: float
    end: float | None
    channel: int | None
    place: Place
    # The row's cell in the column of --by.
    by: str

    @property
    def name(self) -> str:
        span = f" at {self.start:g} s" if self.start or self.end is not None else ""
        return self.path.name + span + ("" if self.channel is None else f", channel {self.channel}")


@dataclass(frozen=True)
class Private:
    # Each by its number. Of classes and subgroups, only those that may be people are numbered.
    origins: Mapping[str, Origin] = field(default_factory=dict)
    speakers: Mapping[str, str] = field(default_factory=dict)
    classes: Mapping[str, str] = field(default_factory=dict)
    subgroups: Mapping[str, str] = field(default_factory=dict)
    # Each class as the dataset writes it, by its folded name.
    spellings: Mapping[str, str] = field(default_factory=dict)

    @property
    def class_names(self) -> dict[str, str]:
        """As the user writes them, for those that a job knows by another name."""
        hidden = {number: self.spellings.get(name, name) for number, name in self.classes.items()}
        return {k: v for k, v in self.spellings.items() if k != v} | hidden

    def named_output(self, output: Output) -> Output:
        answers = {"reference": output.reference, "hypothesis": output.hypothesis}
        named = {key: name and _named(name, self.classes) for key, name in answers.items()}
        return output.model_copy(update={"id": self._utterance(output.id), **named})

    def named_record(self, record: TaskRecord) -> TaskRecord:
        speakers = {
            self._utterance(name): [_named(speaker, self.speakers) for speaker in heard]
            for name, heard in record.speakers.items()
        }
        named = {
            "classes": {_named(name, self.classes): n for name, n in record.classes.items()},
            "speakers": speakers,
            "groups": {self._utterance(name): unit for name, unit in record.groups.items()},
            "confounded": list(map(self._utterance, record.confounded)),
            "subgroups": {
                self._utterance(name): _named(value, self.subgroups)
                for name, value in record.subgroups.items()
            },
        }
        return record.model_copy(update=named)

    def _utterance(self, name: str) -> str:
        clips = [self.origins[clip].name for clip in name.split("+")]
        return _named(name, {name: " and ".join(clips)})


def _named(number: str, real: Mapping[str, str]) -> str:
    """The number comes first, so that real names change no order. `neutral` undoes this."""
    if number not in real:
        return number
    return f"{number} ({real[number].encode(errors='replace').decode()})"
