"""A second call on a live module, against its forward passes and its probes alone."""

import os
import time
from pkgutil import resolve_name
from unittest.mock import patch

import torch
from transformers import Wav2Vec2Config, Wav2Vec2Model

import harness
from harness.contract.linear import LinearJob
from harness.contract.stages import STAGES
from harness.jobs.execute import Executor
from harness.worker.audio import AudioSet
from tests.benchmarks.measure import spread
from tests.live.support import Encoder


def _small_wav2vec2():
    sizes = {"hidden_size": 128, "num_attention_heads": 4, "intermediate_size": 512}
    return Wav2Vec2Model(Wav2Vec2Config(num_hidden_layers=4, conv_dim=[64] * 7, **sizes))


def live_module(bench):
    digits = {"dataset": {"digits": bench.data / "fsdd" / "digits.csv"}}
    corpora = {"librispeech": bench.data / "librispeech-slice", "noise": bench.data / "noise"}
    suite = {"suite": "linear", "tasks": "asr,sid", "data": corpora}
    cases = [
        (_small_wav2vec2(), "660 digits", digits),
        (_small_wav2vec2(), "ASR and SID of `linear`", suite),
        (Encoder(64), "660 digits", digits),
    ]
    with patch.dict(os.environ, HARNESS_HOME=str(bench.store.root)):
        for model, data, options in cases:
            size = sum(each.numel() for each in model.parameters()) / 1e6
            yield from _rows(
                bench, f"a second call, {size:.2g} M parameters, {data}", model, options
            )


def _rows(bench, title, model, options):
    waveforms, probes_cpu = _first_call(bench, model, options)

    def call():
        run, wall, cpu = _timed(lambda: harness.run(model, **options))
        jobs = run.results.models[0].jobs
        return wall, cpu, sum(j.environment.seconds for j in jobs if j.label.startswith("probe"))

    @torch.inference_mode()
    def passes():
        for each in waveforms:
            model(each)

    model.eval()
    calls, alone = bench.turns(call, lambda: _timed(passes)[1:])
    pairs = list(zip(calls, alone, strict=True))
    times = {
        title: [(wall, bare + probes) for (wall, _, probes), (bare, _) in pairs],
        "the same in CPU time": [(c[1] + probes_cpu, a[1] + probes_cpu) for c, a in pairs],
    }
    for name, each in times.items():
        ours, least = (spread(side, " s") for side in zip(*each, strict=True))
        ratios = [call / least for call, least in each]
        yield [name, ours, f"passes and probes alone: {least}", spread(ratios, " times as long")]


def _first_call(bench, model, options):
    """What the model hears, and the CPU time of its probes, which are fitted once more for that."""
    launch, heard, seconds = Executor._launch, {}, []

    def watched(executor, job, *others):
        if isinstance(job, LinearJob) and job.features.sha256 in executor.own_keys:
            audio = AudioSet(job.audio.path)
            heard[job.features.sha256] = list(map(audio.waveform, audio.utterances))
            fit = resolve_name(STAGES["linear"].entry_point)
            threads = torch.get_num_threads()
            with patch.dict(os.environ, HARNESS_CORES="1"), patch("sys.stdout"):
                seconds.append(_timed(lambda: fit(job, bench.new_folder()))[2])
            torch.set_num_threads(threads)
        launch(executor, job, *others)

    with patch.object(Executor, "_launch", watched):
        harness.run(model, **options)
    return [waveform for each in heard.values() for waveform in each], sum(seconds)


def _timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu
