"""Fills a job's folder with every utterance's states, wherever the passes run."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from harness.contract.features import ExtractResult, UtteranceFeatures
from harness.worker.audio import AudioSet
from harness.worker.extract.folder import FeatureFolder
from harness.worker.extract.states import Extractor
from harness.worker.progress import Report

# An utterance's index, and what was stored of it.
StoredUtterance = tuple[int, UtteranceFeatures]
StoreOne = Callable[[int], StoredUtterance]
# As `map` does, but in any order. It is given the indices of the longest utterances first.
StoreAll = Callable[[StoreOne, list[int]], Iterable[StoredUtterance]]

_LABEL = "extracting"


def store_features(
    extractor: Extractor, audio: AudioSet, path: Path, store_all: StoreAll, report: Report
) -> ExtractResult:
    utterances, form = audio.utterances, extractor.job.form
    folder = FeatureFolder(path, form, extractor.shape, len(utterances))
    done: dict[int, UtteranceFeatures] = {}
    for index, utterance in enumerate(utterances):
        if features := folder.finished(index, utterance):
            done[index] = features
            report(_LABEL, len(done), len(utterances))

    def store(index: int) -> StoredUtterance:
        utterance = utterances[index]
        with torch.inference_mode():
            states = extractor.states(utterance, audio.waveform(utterance))
            frames, pooled = extractor.stored_form(utterance, states)
        digest = folder.write(index, None if frames is None else frames.numpy(), pooled.numpy())
        return index, UtteranceFeatures(id=utterance.id, frames=states.shape[1], sha256=digest)

    pending = [index for index in range(len(utterances)) if index not in done]
    folder.require_space([utterances[index] for index in pending], extractor.stored_type.itemsize)
    pending.sort(key=lambda index: -utterances[index].samples)
    for index, features in store_all(store, pending):
        folder.record(features)
        done[index] = features
        report(_LABEL, len(done), len(utterances))
    stored = [done[index] for index in range(len(utterances))]
    return ExtractResult(
        form=form,
        **extractor.shape._asdict(),
        normalize=extractor.upstream.normalize,
        loading=extractor.upstream.loading,
        scales=extractor.scales.tolist(),
        utterances=stored,
        sha256=hashlib.sha256("".join(each.sha256 for each in stored).encode()).hexdigest(),
    )
