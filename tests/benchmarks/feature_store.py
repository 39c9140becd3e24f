"""The stored form against float32: its size, and what it does to the metrics beside a new seed."""

from itertools import combinations

import numpy as np

from harness.contract.base import Input
from harness.contract.features import ExtractJob
from harness.contract.probes import ProbeJob, ProbeResult
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.results.run import Settings
from harness.store.entries import folder_size
from harness.suites.prepare import prepare_suite
from harness.suites.recipe import load_suite
from harness.tasks.metrics import METRICS as MEASURES
from tests.support import WAV2VEC2_960H, hub_folder

# SID reads float32 averages in either form.
METRICS = {"asr": ["wer"], "se": ["pesq", "stoi"], "ss": ["si_sdri"]}


def _size_and_values(bench, model, task, prepared, form):
    """The features' bytes, and each metric's value by seed."""
    job = ExtractJob(model=model.spec, audio=prepared.audio, form=form)
    features = bench.job(job, model.family.name).output
    probe = ProbeJob(
        task=task,
        kind=prepared.record.kind,
        metric=prepared.record.metrics[0],
        features=Input(path=features.folder, sha256=features.record.key),
        audio=prepared.audio,
        train=prepared.folds[0]["train"],
        dev=prepared.folds[0]["dev"],
        test=prepared.folds[0]["test"],
        training=prepared.training,
        seeds=[job.seed + offset for offset in range(max(2, bench.repeats))],
    )
    trials = bench.job(probe, "probes").output.result(ProbeResult).trials
    size = folder_size(features.folder)
    bench.store.remove(job.stage, features.record.key)
    return size, {name: [MEASURES[name].value(t.outputs) for t in trials] for name in METRICS[task]}


def feature_store(bench):
    hub_folder(*WAV2VEC2_960H)
    model = resolve(read_target("wav2vec2-960h"), bench.store, weights=True)
    data = {"librispeech": bench.data / "librispeech-slice", "noise": bench.data / "noise"}
    suite = prepare_suite(bench.store, load_suite("quick"), data, Settings(tasks=list(METRICS)))
    for task, prepared in suite.tasks.items():
        size, ours = _size_and_values(bench, model, task, prepared, prepared.form)
        plain_size, plain = _size_and_values(bench, model, task, prepared, "raw")
        sizes = [f"{each / 1e6:.0f} MB" for each in (size, plain_size)]
        yield [f"{task.upper()}'s features", *sizes, f"{plain_size / size:.2f}x"]
        for name in METRICS[task]:
            forms = (ours[name], plain[name])
            by_form = np.abs(np.subtract(*forms)).mean()
            by_seed = np.mean([abs(a - b) for each in forms for a, b in combinations(each, 2)])
            values = [", ".join(f"{value:.5g}" for value in each) for each in forms]
            moved = f"form {by_form:.2g}, seed {by_seed:.2g}"
            yield [f"{name} by seed, and its mean change", *values, moved]
