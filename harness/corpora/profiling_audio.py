"""The recordings that are profiled: the SUPERB Challenge's 32, or the user's own."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.contract.audio import BUCKETS
from harness.contract.base import Input
from harness.corpora.audio_set import source_digest, store_audio
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Recording
from harness.corpora.faults import all_faults_named
from harness.corpora.folders import existing_folder, files_by_stem
from harness.corpora.librispeech import subset_folder
from harness.corpora.profiling import standard_lengths
from harness.corpora.recordings import recordings_under
from harness.errors import InputError
from harness.results.run import ProfiledUtterance, UtteranceSet
from harness.store.entries import Store


def standard_audio(store: Store, data: Mapping[str, Path]) -> tuple[UtteranceSet, Input]:
    standard = standard_lengths()
    folder = subset_folder(Sources(store, data), "test-clean")
    files = files_by_stem(folder, ".flac")
    if missing := [each.id for each in standard.utterances if each.id not in files]:
        first = folder.joinpath(*missing[0].split("-")[:2], f"{missing[0]}.flac")
        others = f"; so are {', '.join(missing[1:])}" if missing[1:] else ""
        raise InputError(
            f"The profiling utterance {first} is missing{others}.",
            "Point --data librispeech= at a whole test-clean, or leave it out to download that.",
        )
    clips = [Recording(each.id, files[each.id], each.samples) for each in standard.utterances]
    audio = store_audio(store, clips, "the 32 utterances")
    utterances = [
        ProfiledUtterance(
            id=each.id,
            samples=each.samples,
            bucket=each.bucket,
            sha256=audio.file_digests[files[each.id]],
            conversions=audio.conversions.get(each.id, []),
        )
        for each in standard.utterances
    ]
    return UtteranceSet(id=standard.id, utterances=utterances), audio.input


def own_recordings(folder: Path, *, named: bool) -> dict[str, Path]:
    """By utterance id: the file's path inside the folder, or a number that its content decides."""
    folder = existing_folder(folder, "--audio")
    paths = recordings_under(folder)
    if named:
        return {_printable(path.relative_to(folder)): path for path in paths}
    with all_faults_named([Recording(path.name, path) for path in paths]):
        return {f"{n:06}": path for n, path in enumerate(sorted(paths, key=source_digest), 1)}


def own_audio(store: Store, folder: Path, *, named: bool = False) -> tuple[UtteranceSet, Input]:
    files = own_recordings(folder, named=named)
    audio = store_audio(store, [Recording(*item) for item in files.items()], "your recordings")
    by_length = sorted(audio.utterances, key=lambda each: each.samples)
    ranks = {each.id: rank for rank, each in enumerate(by_length)}
    utterances = [
        ProfiledUtterance(
            id=each.id,
            samples=each.samples,
            bucket=BUCKETS[ranks[each.id] * len(BUCKETS) // len(ranks)],
            sha256=audio.file_digests[files[each.id]],
            conversions=audio.conversions.get(each.id, []),
        )
        for each in audio.utterances
    ]
    lengths = value_digest([each.samples for each in by_length])
    return UtteranceSet(id=f"own-{lengths[:12]}", utterances=utterances), audio.input


def _printable(path: Path) -> str:
    """JSON cannot hold a file name that is not UTF-8. Escaping backslashes keeps ids apart."""
    return os.fsencode(path).replace(b"\\", b"\\\\").decode(errors="backslashreplace")
