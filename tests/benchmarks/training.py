"""Training steps at the paper's batch sizes, on made-up features of a Base model's shape."""

import shutil

import numpy as np

from harness.suites.recipe import load_suite
from tests.benchmarks.measure import Sample, race
from tests.probes.plain import split_pooled_file
from tests.probes.problems import Clip, make_clip, store_job

BASE = {"layers": 13, "width": 768}
SPEAKERS = 1251


def _with_updates(job, updates):
    return job.model_copy(update={"training": job.training.model_copy(update={"updates": updates})})


def _our_step(bench, job, updates):
    """Start-up and evaluation cost the same in a short job and a long one."""
    short, long = (bench.job(_with_updates(job, n), "probes") for n in (2, 2 + updates))
    return Sample((long.seconds - short.seconds) / updates, long.peak_bytes)


def _plain_step(bench, job, updates, *arguments):
    job_file = bench.new_folder() / "job.json"
    _with_updates(job, updates).write(job_file)
    done = bench.baseline("probes", "plain_steps", job_file, *arguments)
    return Sample(float(done.output), done.peak_bytes)


def _sequence_race(bench, task, batch_size):
    random, folder = np.random.default_rng(0), bench.new_folder()
    lengths = random.integers(2 * 16_000, 6 * 16_000, 2 * batch_size)
    clips = [make_clip(task, random, samples=int(samples), **BASE) for samples in lengths]
    ours, plain = (
        store_job(
            folder / form, task, clips, clips[:1], clips[:1], form=form, batch_size=batch_size
        )
        for form in ("normalised", "raw")
    )
    yield from race(
        bench,
        f"an {task.upper()} step, {batch_size} utterances of 2 to 6 s",
        lambda: _our_step(bench, ours, 12),
        ("plain torch", lambda: _plain_step(bench, plain, 2)),
    )
    shutil.rmtree(folder)


def sequence_steps(bench):
    schedules = load_suite("minisuperb").recipe.training
    for task in ("asr", "se", "ss"):
        yield from _sequence_race(bench, task, getattr(schedules, task).batch_size)


def sid_sweep(bench):
    random, folder = np.random.default_rng(0), bench.new_folder()
    schedule = load_suite("minisuperb").recipe.training.sid
    clips = [
        Clip(random.normal(size=(13, 1, 768)), np.zeros((1, 400)), f"speaker {index % SPEAKERS}")
        for index in range(2 * SPEAKERS)
    ]
    job = store_job(
        *(folder, "sid", clips, clips[:8], clips[:8]),
        form="pooled",
        batch_size=schedule.batch_size,
        accumulation=schedule.accumulation,
        evaluate_every=schedule.evaluate_every,
        learning_rates=[1e-4, 1e-3, 1e-2, 1e-1],
    )
    pooled_files = split_pooled_file(job.features.path, folder / "plain")
    yield from race(
        bench,
        "a SID update at four rates",
        lambda: _our_step(bench, job, 1500),
        ("plain torch", lambda: _plain_step(bench, job, 50, pooled_files)),
    )
