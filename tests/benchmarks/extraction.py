"""Extraction to disk, as one job, against the libraries' own code at batch size 1."""

from functools import partial

import numpy as np
import torch
import transformers

from harness.contract.audio import INDEX_FILE, AudioIndex, Length
from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.features import ExtractJob, ExtractResult, frames_file
from harness.corpora.profiling_audio import own_audio, standard_audio
from harness.jobs.execute import Executor
from harness.models.model import resolve
from harness.models.targets import read_target
from tests.benchmarks.measure import Sample, race
from tests.benchmarks.recordings import write_clips
from tests.support import WAV2VEC2_960H, WHISPER_TINY, hub_folder
from tests.upstreams.checkpoints import PRE_NORM, save_s3prl

TOLERANCE = 1e-4
LARGE = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
}


def _base(bench):
    model = transformers.Wav2Vec2Model.from_pretrained(hub_folder(*WAV2VEC2_960H))
    return save_s3prl(model, bench.new_folder() / "base.pt", normalize=True)


def _large(bench):
    torch.manual_seed(0)
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**LARGE, **PRE_NORM))
    return save_s3prl(model, bench.new_folder() / "large.pt", normalize=True)


def _the_32(bench):
    return standard_audio(bench.store, {"librispeech": bench.data / "LibriSpeech"})[1]


def extraction(bench):
    def clips(*how_many_and_long):
        return own_audio(bench.store, write_clips(bench, *how_many_and_long))[1]

    base = _base(bench)
    for title, checkpoint, audio in (
        ("Base, the 32 utterances", base, _the_32(bench)),
        ("Base, 400 clips of 0.4 s", base, clips(400, 0.3, 0.5)),
        ("Base, 4 clips of 60 s", base, clips(4, 59, 61)),
        ("Large, 24 clips of 1 to 8 s", _large(bench), clips(24, 1, 8)),
        ("whisper-tiny, 48 clips of 1 to 8 s", hub_folder(*WHISPER_TINY), clips(48, 1, 8)),
    ):
        yield from _race(bench, f"extraction: {title}", checkpoint, audio)


def _race(bench, title, checkpoint, audio):
    model = resolve(read_target(str(checkpoint)), bench.store, weights=True)
    family, utterances = model.family.name, AudioIndex.read(audio.path / INDEX_FILE).utterances
    lengths = [Length(id=each.id, samples=each.samples, bucket="short") for each in utterances]
    counted = bench.job(ProfileJob(model=model.spec, lengths=lengths), family).output
    profile = counted.result(ProfileResult)
    macs = sum(each.upstream_macs for each in profile.utterances)
    # As a suite of linear probes asks for it.
    job = ExtractJob(
        model=model.spec,
        audio=audio,
        form="normalised",
        stride=profile.stride,
        bfloat16=Executor(bench.store, bench.runtime).has_bfloat16,
    )

    def ours():
        done = bench.job(job, family)
        share = macs / done.seconds / float(bench.baseline(family, "sgemm_rate").output)
        remark = f"{done.output.result(ExtractResult).precision}, {share:.0%} of sgemm's rate"
        return Sample(done.seconds, done.peak_bytes, remark=remark)

    plain = "s3prl_extract" if family == "s3prl" else "whisper_extract"
    untuned = job.model_copy(update={"tuned_kernels": False})
    yield from race(
        bench,
        title,
        ours,
        (
            family,
            partial(bench.baseline, family, plain, checkpoint, audio.path, bench.new_folder()),
        ),
        ("`--no-tuned-kernels`", partial(bench.job, untuned, family)),
    )


def extraction_error(bench):
    checkpoint, audio = _base(bench), _the_32(bench)
    spec = resolve(read_target(str(checkpoint)), bench.store, weights=True).spec
    stored = bench.job(ExtractJob(model=spec, audio=audio, form="raw"), "s3prl").output.folder
    plain, one_thread = bench.new_folder(), bench.new_folder()
    bench.baseline("s3prl", "s3prl_extract", checkpoint, audio.path, plain)
    bench.baseline("s3prl", "s3prl_extract", checkpoint, audio.path, one_thread, 1)
    yield [
        "float32 features' difference from s3prl's, then s3prl's own on one thread",
        _difference(plain, lambda index: torch.from_numpy(np.load(stored / frames_file(index)))),
        _difference(plain, lambda index: torch.load(one_thread / f"{index}.pt")),
        "",
    ]


def _difference(plain, states_of):
    largest, beyond, values = 0.0, 0, 0
    for file in plain.iterdir():
        difference = (states_of(int(file.stem)) - torch.load(file)).abs()
        largest = max(largest, difference.max().item())
        beyond += (difference > TOLERANCE).sum().item()
        values += difference.numel()
    return f"at most {largest:.1e}; {1e6 * beyond / values:.0f} in a million are over {TOLERANCE}"
