"""The extraction stage: each utterance has its own pass, unpadded, since group norm spans time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from harness.contract.features import ExtractJob, ExtractResult, Precision
from harness.errors import InputError
from harness.worker.audio import AudioSet
from harness.worker.extract.kernels import fast_kernels
from harness.worker.extract.precision import bfloat16_if_harmless
from harness.worker.extract.shared_products import SHORT, groups, interleaved
from harness.worker.extract.states import Extractor
from harness.worker.extract.storing import StoredUtterance, StoreOne, store_features
from harness.worker.processes import CAN_FORK, count_processes, in_pool, in_processes
from harness.worker.progress import report_progress
from harness.worker.upstreams.file_hooks import EXTRACTION_THREAD
from harness.worker.upstreams.load import load_upstream

# A wav2vec-style first convolution gives 410 bytes a sample; a process holds a few such tensors.
_BYTES_PER_SAMPLE = 2000
# While one thread runs the GPU, the others read, hash and write.
_GPU_THREADS = 4
# Where there is only one process. The number is fixed, so that no sum depends on the cores.
_THREADS_WITHOUT_FORK = 4


def extract(job: ExtractJob, folder: Path) -> ExtractResult:
    # From the start: a sum's rounding depends on the threads, and a fork must not inherit any.
    torch.set_num_threads(1 if CAN_FORK else _THREADS_WITHOUT_FORK)
    # oneDNN keeps a kernel for each length that it has met: by default, a thousand.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    upstream = load_upstream(job.model, weights=True, device=job.device)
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
    audio = AudioSet(job.audio.path)
    with ExitStack() as kernels:
        if tuned:
            kernels.enter_context(fast_kernels(upstream, keep_layout=is_adapter))
        extractor = Extractor(upstream, job)
        if is_adapter:
            extractor.require_no_memory()
        precision: Precision = "float32"
        if tuned and job.bfloat16:
            precision = kernels.enter_context(bfloat16_if_harmless(extractor, audio))
        store_all = partial(
            _on_all_cores,
            job,
            audio,
            extractor.shape.stride,
            share=tuned and upstream.is_from_library,
        )
        stored = store_features(extractor, audio, folder, store_all, report_progress)
    return stored.model_copy(update={"precision": precision})


def _on_all_cores(
    job: ExtractJob,
    audio: AudioSet,
    stride: int,
    store: StoreOne,
    pending: list[int],
    *,
    share: bool,
) -> Iterator[StoredUtterance]:
    utterances = audio.utterances
    frames = {index: utterances[index].samples // stride for index in pending}
    short = {index: count for index, count in frames.items() if share and count <= SHORT}
    batches = [*([index] for index in pending if index not in short), *groups(short)]
    # The shortest and the longest fail at once if any will, and the processes finish together.
    batches = batches[-1:] + batches[:-1]

    def work(number: int) -> list[StoredUtterance]:
        first, *_ = batch = batches[number]
        return interleaved([partial(store, i) for i in batch]) if first in short else [store(first)]

    largest = max((sum(utterances[i].samples for i in batch) for batch in batches), default=0) or 1
    order = range(len(batches))
    processes = min(count_processes(_BYTES_PER_SAMPLE * largest), len(order))
    if job.device == "cuda":
        results = in_pool(ThreadPoolExecutor(_GPU_THREADS, EXTRACTION_THREAD), work, order)
    else:
        results = in_processes(work, order, processes)
    return chain.from_iterable(results)
