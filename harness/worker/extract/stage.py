"""The extraction stage: every utterance alone and unpadded, since group norm spans time."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import torch

from harness.contract.features import ExtractJob, ExtractResult, UtteranceFeatures
from harness.errors import InputError
from harness.worker.audio import AudioSet
from harness.worker.extract.folder import FeatureFolder
from harness.worker.extract.kernels import fast_kernels
from harness.worker.extract.states import Extractor
from harness.worker.processes import CAN_FORK, count_processes, in_pool, in_processes
from harness.worker.progress import report_progress
from harness.worker.upstreams.file_hooks import EXTRACTION_THREAD
from harness.worker.upstreams.load import load_upstream

_LABEL = "extracting"
# A wav2vec-style first convolution gives 410 bytes a sample; a process holds a few such tensors.
_BYTES_PER_SAMPLE = 2000
# While one thread runs the GPU, the others read, hash and write.
_GPU_THREADS = 4
# Where there is only one process. The number is fixed, so that no sum depends on the cores.
_THREADS_WITHOUT_FORK = 4


def extract(job: ExtractJob, folder: Path) -> ExtractResult:
    # From the start: a sum's rounding depends on the threads, and a fork must not inherit any.
    torch.set_num_threads(1 if CAN_FORK else _THREADS_WITHOUT_FORK)
    upstream = load_upstream(job.model, weights=True)
    if not upstream.has_weights:
        raise InputError(
            "The model has no weights, and features of stand-in values would mean nothing.",
            "Give it a `checkpoint`, or declare it a control with `random_weights: true`.",
        )
    if not upstream.knows_normalisation:
        raise InputError(
            "The checkpoint does not say whether its model expects normalised waveforms.",
            "Set `normalize: true` or `false` in the manifest, or pass --normalize or "
            "--no-normalize.",
        )
    is_adapter = job.model.adapter is not None
    tuned = job.device == "cpu" and job.tuned_kernels
    with fast_kernels(upstream, keep_layout=is_adapter) if tuned else nullcontext():
        extractor = Extractor(upstream, job)
        if is_adapter:
            extractor.require_no_memory()
        utterances = _extract_all(extractor, job, folder)
    return ExtractResult(
        form=job.form,
        **extractor.shape._asdict(),
        normalize=upstream.normalize,
        loading=upstream.loading,
        scales=extractor.scales.tolist(),
        utterances=utterances,
        sha256=hashlib.sha256("".join(each.sha256 for each in utterances).encode()).hexdigest(),
    )


def _extract_all(extractor: Extractor, job: ExtractJob, path: Path) -> list[UtteranceFeatures]:
    audio = AudioSet(job.audio.path)
    utterances = audio.utterances
    folder = FeatureFolder(path, job.form, extractor.shape, len(utterances))
    done: dict[int, UtteranceFeatures] = {}
    for index, utterance in enumerate(utterances):
        if features := folder.finished(index, utterance):
            done[index] = features
            report_progress(_LABEL, len(done), len(utterances))

    def work(index: int) -> tuple[int, UtteranceFeatures]:
        utterance = utterances[index]
        with torch.inference_mode():
            states = extractor.states(utterance, audio.waveform(utterance))
            frames, pooled = extractor.stored_form(utterance, states)
        digest = folder.write(index, None if frames is None else frames.numpy(), pooled.numpy())
        return index, UtteranceFeatures(id=utterance.id, frames=states.shape[1], sha256=digest)

    pending = [index for index in range(len(utterances)) if index not in done]
    folder.require_space([utterances[index] for index in pending], extractor.stored_type.itemsize)
    # The shortest and the longest fail at once if any will, and the processes finish together.
    pending.sort(key=lambda index: -utterances[index].samples)
    order = pending[-1:] + pending[:-1]
    longest = max((each.samples for each in utterances), default=0) or 1
    processes = min(count_processes(_BYTES_PER_SAMPLE * longest), len(order))
    if job.device == "cuda":
        results = in_pool(ThreadPoolExecutor(_GPU_THREADS, EXTRACTION_THREAD), work, order)
    elif processes > 1:
        results = in_processes(work, order, processes)
    else:
        results = map(work, order)
    for index, features in results:
        folder.record(features)
        done[index] = features
        report_progress(_LABEL, len(done), len(utterances))
    return [done[index] for index in range(len(utterances))]
