"""Decodes clips into an audio set in the store, once per content."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import progress_bar
from harness.contract.audio import INDEX_FILE, SAMPLE_RATE, SAMPLES_FILE, AudioIndex, Utterance
from harness.contract.base import Input
from harness.contract.pinning import Unchanged, pin
from harness.corpora.clips import Clip, rendered
from harness.corpora.faults import all_faults_named
from harness.corpora.folders import unreadable
from harness.corpora.mixing import Noise
from harness.store.entries import Store

KIND = "audio"

_CONVERSIONS_FILE = "conversions.json"
_DECODING_CODE = (
    "audio_set",
    "blocks",
    "clips",
    "containers",
    "decode",
    "gaps",
    "mixing",
    "track",
)

T = TypeVar("T")


@dataclass(frozen=True)
class StoredAudio:
    input: Input
    utterances: list[Utterance]
    # By clip id, a digest of its recipe and source files. Unlike resampled or mixed samples, it
    # is the same on every machine.
    origins: dict[str, str]
    file_digests: dict[Path, str]
    # By the id of each whole recording that was not 16 kHz mono.
    conversions: dict[str, list[str]]

    @property
    def seconds(self) -> float:
        return sum(utterance.samples for utterance in self.utterances) / SAMPLE_RATE


def store_audio(store: Store, clips: Sequence[Clip], title: str) -> StoredAudio:
    files: dict[Path, Input] = {}

    def fill(folder: Path) -> None:
        (folder / SAMPLES_FILE).unlink(missing_ok=True)
        store.require_space(4 * sum(clip.size() for clip in clips), f"Decoding {title}")
        try:
            with Unchanged(files.values()):
                _write(folder, clips, f"Decoding {title}")
        except BaseException:
            (folder / SAMPLES_FILE).unlink(missing_ok=True)
            raise

    with all_faults_named(clips):
        checked = _tracked(clips, len(clips), f"Checking {title}")
        origins = {clip.id: _origin(clip, files) for clip in checked}
        key = value_digest([list(origins.values()), _decoder_digest()])
        folder = store.ensure(KIND, key, fill).path
    utterances = AudioIndex.read(folder / INDEX_FILE).utterances
    content = value_digest([utterance.model_dump() for utterance in utterances])
    conversions = json.loads((folder / _CONVERSIONS_FILE).read_bytes())
    audio = Input(path=folder, sha256=content)
    digests = {path: file.sha256 for path, file in files.items()}
    return StoredAudio(audio, utterances, origins, digests, conversions)


def source_digest(path: Path) -> str:
    return _pinned(path).sha256


def _pinned(path: Path) -> Input:
    try:
        return pin(path)
    except OSError as error:
        raise unreadable(path, error) from None


def _write(folder: Path, clips: Sequence[Clip], label: str) -> None:
    utterances, conversions = {}, {}
    offset = 0
    with (folder / SAMPLES_FILE).open("wb") as file:
        for clip, decoded in _tracked(rendered(clips), len(clips), label):
            tracks = decoded.samples
            raw = tracks.astype("<f4", copy=False).tobytes()
            file.write(raw)
            utterances[clip.id] = Utterance(
                id=clip.id,
                samples=tracks.shape[1],
                offset=offset,
                tracks=len(tracks),
                sha256=hashlib.sha256(raw).hexdigest(),
            )
            offset += tracks.size
            if decoded.conversions:
                conversions[clip.id] = decoded.conversions
    AudioIndex(utterances=[utterances[clip.id] for clip in clips]).write(folder / INDEX_FILE)
    (folder / _CONVERSIONS_FILE).write_text(json.dumps(conversions), encoding="utf-8")


def _origin(clip: Clip, files: dict[Path, Input]) -> str:
    def describe(value: Clip | Noise | Path) -> object:
        if not isinstance(value, Path):
            return [value.kind, {f.name: getattr(value, f.name) for f in fields(value)}]
        if value not in files:
            files[value] = _pinned(value)
        return files[value].sha256

    return value_digest(json.dumps(clip, default=describe))


def _decoder_digest() -> str:
    code = [file_digest(Path(__file__).with_name(f"{name}.py")) for name in _DECODING_CODE]
    return value_digest([code, version("av"), version("soxr")])


def _tracked(items: Iterable[T], count: int, label: str) -> Iterator[T]:
    with progress_bar(label) as update:
        for done, item in enumerate(items):
            update(done, count)
            yield item
