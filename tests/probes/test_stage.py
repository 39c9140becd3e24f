"""Selection on dev, sweeps, seeds and broken gradients."""

from dataclasses import replace
from statistics import fmean
from weakref import WeakSet

import numpy as np
import pytest
from pydantic import ValidationError

from harness.contract.base import PROGRESS_PREFIX, Progress
from harness.contract.probes import ProbeResult, Schedule, Training
from harness.environments.families import Family
from harness.errors import HarnessError, InputError
from harness.worker.fitting import shared_progress
from harness.worker.probes.optimiser import share_of_rate
from harness.worker.probes.sequence_task import SequenceTask
from tests.probes.problems import accuracy, make_clip, make_job, run_probe, store_job


def with_training(job, **changes):
    return job.model_copy(update={"training": job.training.model_copy(update=changes)})


def test_a_sweep_keeps_every_trial_and_tests_only_the_rate_that_is_best_on_dev(tmp_path):
    rates = [1e-2, 1e-7, 1e-4]
    job = make_job(
        tmp_path, "sid", sizes=(40, 30, 5), seeds=[3, 1], learning_rates=rates, updates=3
    )

    result = run_probe(job, tmp_path / "run")

    settings = [(trial.seed, trial.learning_rate) for trial in result.trials]
    assert settings == [(seed, rate) for seed in (3, 1) for rate in sorted(rates)]
    means = {
        rate: fmean(each.best_dev_metric for each in result.trials if each.learning_rate == rate)
        for rate in rates
    }
    assert result.learning_rate == max(means, key=means.get) == 1e-2
    for trial in result.trials:
        tested = trial.outputs and [each.id for each in trial.outputs]
        assert tested == ([each.id for each in job.test] if trial.learning_rate == 1e-2 else None)


def test_a_trial_is_the_same_in_a_sweep_as_alone(tmp_path):
    job = make_job(tmp_path, "ss", sizes=(4, 2, 2), seeds=[1, 2], learning_rates=[1e-9, 1e-3])
    swept = run_probe(job, tmp_path / "swept").trials
    alone = with_training(job, learning_rates=[1e-3]).model_copy(update={"seeds": [2]})
    assert run_probe(alone, tmp_path / "alone").trials == [swept[3]]
    assert swept[1].curve != swept[3].curve


def test_the_first_best_point_on_dev_is_tested_rather_than_the_last(tmp_path):
    random = np.random.default_rng(0)
    train, dev = ([make_clip("sid", random) for _ in range(40)] for _ in range(2))
    for clip in train[10:]:  # So that it gets worse on dev as it goes on.
        clip.label = f"speaker {random.integers(4)}"
    job = store_job(tmp_path, "sid", train, dev, dev, updates=205, evaluate_every=10)

    (trial,) = run_probe(job, tmp_path / "run").trials

    assert [point.update for point in trial.curve] == [*range(10, 201, 10), 205]
    metrics = [point.dev_metric for point in trial.curve]
    assert trial.best_update == trial.curve[metrics.index(max(metrics))].update
    assert accuracy(trial.outputs) == trial.best_dev_metric == max(metrics) > metrics[-1]
    shorter = run_probe(with_training(job, updates=trial.best_update), tmp_path / "shorter")
    assert shorter.trials[0].layer_weights == trial.layer_weights


def test_an_update_with_a_broken_gradient_is_skipped_and_counted(tmp_path):
    random = np.random.default_rng(0)
    clips = [make_clip("sid", random) for _ in range(4)]
    clips[0].states[:] = np.nan
    options = {"updates": 40, "batch_size": 1, "evaluate_every": 1}
    job = store_job(tmp_path, "sid", clips, clips[1:], clips[1:], **options)

    (trial,) = run_probe(job, tmp_path / "run").trials

    assert trial.skipped_updates == [point.train_loss for point in trial.curve].count(None) == 10
    assert accuracy(trial.outputs) == 100
    with pytest.raises(HarnessError, match="None of the 40 updates"):
        run_probe(job.model_copy(update={"train": job.train[:1]}), tmp_path / "hopeless")


def test_progress_is_reported_during_training_dev_evaluation_and_the_test(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(shared_progress, "_SECONDS_BETWEEN_REPORTS", 0)
    run_probe(make_job(tmp_path, "ss", sizes=(2, 9, 16)), tmp_path / "run")
    lines = capsys.readouterr().out.replace(PROGRESS_PREFIX, "").splitlines()
    reports = [tuple(dict(Progress.model_validate_json(line)).values()) for line in lines]
    training = [("training", done, 2) for done in (0, 1, 1, 1, 2)]
    assert reports == [*training, ("testing", 0, 16), ("testing", 8, 16), ("testing", 16, 16)]


def test_memory_for_features_does_not_grow_with_the_corpus(tmp_path, monkeypatch):
    read, held, counts = SequenceTask.states, WeakSet(), []

    def counted(task, example):
        states = read(task, example)
        held.add(states.untyped_storage())
        counts.append(len(held))
        return states

    monkeypatch.setattr(SequenceTask, "states", counted)
    job = make_job(tmp_path, "ss", sizes=(80, 80, 1), updates=20)
    run_probe(job, tmp_path / "run")
    assert len(counts) > 160
    # The batch at work, the next one, and the last one while a thread lets go of it.
    assert max(counts) <= 3 * job.training.batch_size


@pytest.mark.parametrize("task", ["asr", "sid"])
def test_a_prefix_of_the_states_gives_what_a_model_with_only_those_gives(tmp_path, task):
    random = np.random.default_rng(0)
    deep = [make_clip(task, random, layers=4) for _ in range(4)]
    shallow = [replace(clip, states=clip.states[:2]) for clip in deep]
    cut = store_job(tmp_path / "deep", task, deep, deep, deep, states=2)
    whole = store_job(tmp_path / "shallow", task, shallow, shallow, shallow)
    assert run_probe(cut, tmp_path / "cut") == run_probe(whole, tmp_path / "whole")


def test_the_kind_decides_what_is_learned_and_the_name_nothing(tmp_path):
    job = make_job(tmp_path, "sid")
    renamed = run_probe(job.model_copy(update={"task": "asr"}), tmp_path / "renamed")
    assert renamed.trials == run_probe(job, tmp_path / "run").trials


def test_classes_may_be_missing_from_train_or_dev(tmp_path):
    random = np.random.default_rng(0)
    clips = sorted((make_clip("sid", random) for _ in range(40)), key=lambda clip: clip.label)
    train = [clip for clip in clips if clip.label != clips[0].label]
    job = store_job(tmp_path, "sid", train, [clips[0], clips[-1]], clips, updates=30)
    job = job.model_copy(update={"metric": "balanced_accuracy"})

    (trial,) = run_probe(job, tmp_path / "run").trials

    assert trial.best_dev_metric == 50
    assert accuracy(trial.outputs) == 100 * len(train) / len(clips)


def test_ties_on_dev_go_to_the_lower_dev_loss_if_the_schedule_says_so(tmp_path):
    options = {"updates": 30, "evaluate_every": 10, "learning_rates": [1e-3, 2e-3]}
    job = make_job(tmp_path, "sid", sizes=(120, 8, 1), width=64, **options)

    first = run_probe(job, tmp_path / "first")
    surest = run_probe(with_training(job, break_ties=True), tmp_path / "surest")

    assert {trial.best_dev_metric for trial in surest.trials} == {100}
    assert first.learning_rate == 1e-3
    assert first.trials[1].best_update < 30
    assert (surest.learning_rate, surest.trials[1].best_update) == (2e-3, 30)


@pytest.mark.parametrize(
    ("warm_up", "shares"),
    [(None, [1, 1, 1]), (0, [1, 2 / 3, 1 / 3]), (0.5, [0.5, 1, 1, 0.5]), (0.1, [1])],
)
def test_the_rate_rises_and_falls_only_with_a_warm_up(warm_up, shares):
    schedule = Schedule(updates=len(shares), batch_size=1, evaluate_every=1, warm_up=warm_up)
    assert [share_of_rate(schedule, step) for step in range(len(shares))] == shares


def test_an_empty_split_is_named(tmp_path):
    with pytest.raises(InputError, match="sid has no dev utterances"):
        run_probe(make_job(tmp_path, "sid", sizes=(4, 0, 1)), tmp_path / "run")


@pytest.mark.parametrize(
    "wrong", [{"updates": 0}, {"learning_rates": []}, {"learning_rates": [float("nan")]}]
)
def test_training_numbers_that_cannot_work_are_refused(wrong):
    with pytest.raises(ValidationError):
        Training(
            **{"updates": 1, "batch_size": 1, "evaluate_every": 1, "learning_rates": [1]} | wrong
        )


def test_the_pinned_environment_runs_a_probe_and_keeps_no_checkpoint(tmp_path, executor):
    job = make_job(tmp_path, "se", sizes=(2, 1, 1), samples=9000, updates=1)
    finished = executor.run(job, Family.bundled("probes"), model="made-up", label="se")
    (trial,) = finished.result(ProbeResult).trials
    assert set(trial.outputs[0].values) == {"pesq", "stoi", "input_pesq", "input_stoi"}
    assert not list(finished.folder.rglob("*.safetensors"))
