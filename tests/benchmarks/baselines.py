"""The plain ways to do the work. Each runs in a process of its own; some print a figure."""

import sys
import time
from importlib import import_module
from pathlib import Path

import torch

from harness.contract.cost import ProfileJob
from harness.contract.probes import ProbeJob
from harness.worker.audio import AudioSet
from harness.worker.onednn import linear

WARM_UPS, WARM_UP_SAMPLES, PASSES = 10, 160_000, 2


@torch.no_grad()
def challenge_profile(job_file, every):
    """The SUPERB Challenge's procedure with stock DeepSpeed, on every n-th utterance.

    Prints the seconds that the rest of the procedure would have taken.
    """
    from deepspeed.profiling.flops_profiler import FlopsProfiler

    from harness.worker.upstreams.load import load_upstream

    job, every = ProfileJob.read(Path(job_file)), int(every)
    model = load_upstream(job.model, weights=True)
    warm_ups, passes = (WARM_UPS, PASSES) if every == 1 else (1, 1)
    part = job.lengths[every // 2 :: every]
    warming = _timed(lambda: [model(torch.randn(1, WARM_UP_SAMPLES)) for _ in range(warm_ups)])

    def one_pass():
        profiler = FlopsProfiler(model)
        profiler.start_profile()
        for length in part:
            model(torch.randn(1, length.samples))
        assert profiler.get_total_macs() > 0
        profiler.end_profile()

    passing = sum(_timed(one_pass) for _ in range(passes))
    share = sum(each.samples for each in part) / sum(each.samples for each in job.lengths)
    print(warming * (WARM_UPS / warm_ups - 1) + passing * (PASSES / passes / share - 1))


@torch.no_grad()
def s3prl_extract(checkpoint, audio_folder, out, threads=None):
    if threads:
        torch.set_num_threads(int(threads))
    upstream = import_module("s3prl.upstream.wav2vec2.expert").UpstreamExpert(checkpoint).eval()
    audio = AudioSet(Path(audio_folder))
    for index, utterance in enumerate(audio.utterances):
        states = upstream([audio.waveform(utterance)[0]])["hidden_states"]
        torch.save(torch.cat(list(states)), Path(out, f"{index}.pt"))


@torch.no_grad()
def whisper_extract(folder, audio_folder, out):
    """s3prl has no Whisper, so this is transformers' own way."""
    from transformers import WhisperFeatureExtractor, WhisperModel

    front_end = WhisperFeatureExtractor.from_pretrained(folder)
    encoder, audio = WhisperModel.from_pretrained(folder).encoder, AudioSet(Path(audio_folder))
    for index, utterance in enumerate(audio.utterances):
        given = front_end(audio.waveform(utterance)[0], sampling_rate=16_000, return_tensors="pt")
        states = encoder(given.input_features, output_hidden_states=True).hidden_states
        heard = torch.cat(states)[:, : utterance.samples // 320].clone()
        torch.save(heard, Path(out, f"{index}.pt"))


def sgemm_rate():
    """Prints the MACs per second of the faster of torch's two float32 libraries."""
    size = 3072
    left, right = torch.randn(2, size, size)
    print(size**3 / min(_timed(product, left, right) for product in 5 * (torch.mm, linear)))


def plain_steps(job_file, pooled_files=None):
    """Prints the seconds per update at all of the job's rates, one rate after another."""
    from tests.probes.plain import PlainProbe

    job, seconds = ProbeJob.read(Path(job_file)), 0.0
    for rate in job.training.learning_rates:
        probe = PlainProbe(job, 1, rate, pooled_files=pooled_files and Path(pooled_files))
        probe.update(0)
        for update in range(1, job.training.updates + 1):
            seconds += _timed(probe.update, update)
    print(seconds / job.training.updates)


def _timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
