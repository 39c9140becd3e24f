"""Decodes clips into an audio set in the store, once per content."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import soundfile
import soxr

from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import progress_bar
from harness.contract.audio import INDEX_FILE, SAMPLE_RATE, SAMPLES_FILE, AudioIndex, Utterance
from harness.contract.base import Input
from harness.corpora.clips import Clip
from harness.corpora.folders import unreadable
from harness.corpora.mixing import Noise
from harness.store.entries import Store

KIND = "audio"

_DECODING_CODE = ("audio_set.py", "clips.py", "decode.py", "mixing.py")


@dataclass(frozen=True)
class StoredAudio:
    input: Input
    utterances: list[Utterance]
    # By clip id, a digest of its recipe and source files. Unlike resampled or mixed samples, it
    # is the same on every machine.
    origins: dict[str, str]
    file_digests: dict[Path, str]

    @property
    def seconds(self) -> float:
        return sum(utterance.samples for utterance in self.utterances) / SAMPLE_RATE


def store_audio(store: Store, clips: Sequence[Clip], title: str) -> StoredAudio:
    digests: dict[Path, str] = {}
    origins = {clip.id: _origin(clip, digests) for clip in _tracked(clips, f"Checking {title}")}
    key = value_digest([list(origins.values()), _decoder_digest()])

    def fill(folder: Path) -> None:
        (folder / SAMPLES_FILE).unlink(missing_ok=True)
        store.require_space(4 * sum(clip.size() for clip in clips), f"Decoding {title}")
        _write(folder, _tracked(clips, f"Decoding {title}"))

    folder = store.ensure(KIND, key, fill).path
    utterances = AudioIndex.read(folder / INDEX_FILE).utterances
    content = value_digest([utterance.model_dump() for utterance in utterances])
    return StoredAudio(Input(path=folder, sha256=content), utterances, origins, digests)


def source_digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise unreadable(path, error) from None


def _write(folder: Path, clips: Iterator[Clip]) -> None:
    utterances = []
    offset = 0
    with (folder / SAMPLES_FILE).open("wb") as file:
        for clip in clips:
            tracks = clip.render()
            raw = tracks.astype("<f4").tobytes()
            file.write(raw)
            utterances.append(
                Utterance(
                    id=clip.id,
                    samples=tracks.shape[1],
                    offset=offset,
                    tracks=len(tracks),
                    sha256=hashlib.sha256(raw).hexdigest(),
                )
            )
            offset += tracks.size
    AudioIndex(utterances=utterances).write(folder / INDEX_FILE)


def _origin(clip: Clip, digests: dict[Path, str]) -> str:
    def describe(value: Clip | Noise | Path) -> object:
        if not isinstance(value, Path):
            return [value.kind, {f.name: getattr(value, f.name) for f in fields(value)}]
        if value not in digests:
            digests[value] = source_digest(value)
        return digests[value]

    return value_digest(json.dumps(clip, default=describe))


def _decoder_digest() -> str:
    code = [file_digest(Path(__file__).with_name(name)) for name in _DECODING_CODE]
    return value_digest([code, soundfile.__libsndfile_version__, soxr.__version__])


def _tracked(clips: Sequence[Clip], label: str) -> Iterator[Clip]:
    with progress_bar(label) as update:
        for done, clip in enumerate(clips):
            update(done, len(clips))
            yield clip
