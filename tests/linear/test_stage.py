"""What every kind of linear probe must do."""

import numpy as np
import pytest
import torch

from harness.contract.base import RESULT_FILE
from harness.contract.linear import Fold, LinearResult, cut_file
from harness.environments.families import Family
from harness.errors import InputError
from harness.tasks.metrics import METRICS
from harness.worker.linear import frames
from tests.linear.problems import LAYERS, TELLING, clips_of, linear_job, rotated_folds, run, value

# The least that the telling state must gain over no features, and the most that noise may lose.
GAIN = {"recognition": 2, "classification": 2, "enhancement": 5, "separation": 5}
SLACK = 0.15
# Regression and verification have files of their own.
every_kind = pytest.mark.parametrize("kind", GAIN)


def job_of(folder, kind, clips, **settings):
    loss = {"metric": "bits_per_label"} if kind == "classification" else {}
    return linear_job(folder, kind, clips, **loss | settings)


def gain(job, result, shares=None):
    change = value(job, result, shares) - value(job, result, result.featureless)
    return METRICS[job.metric].direction * change


@every_kind
def test_each_cut_gets_what_it_would_get_alone(tmp_path, kind):
    job = job_of(tmp_path, kind, clips_of(kind))
    assert run(job.model_copy(update={"cuts": [2, LAYERS]})) == run(job)
    assert LinearResult.read(tmp_path / cut_file(2)) == run(job.model_copy(update={"states": 2}))


@every_kind
def test_it_finds_the_state_that_tells_and_tests_every_example_once(tmp_path, kind):
    job = job_of(tmp_path, kind, clips_of(kind))
    result = run(job)
    assert result.chosen == [TELLING] * len(job.folds)
    tested = [job.examples[position].id for fold in job.folds for position in fold.test]
    assert [output.id for output in result.outputs] == tested
    shares = [above for above, _ in METRICS[job.metric].measure(result.outputs)]
    assert result.states[TELLING].shares == shares
    assert gain(job, result) > GAIN[kind]
    for state in set(range(LAYERS)) - {TELLING}:
        assert abs(gain(job, result, result.states[state].shares)) < SLACK


@every_kind
def test_better_features_get_a_better_figure(tmp_path, kind):
    gains = []
    for strength in (0.3, 0.6, 1.2):
        job = job_of(tmp_path / str(strength), kind, clips_of(kind, strength=strength, layers=1))
        gains.append(gain(job, run(job)))
    assert gains[0] < gains[1] < gains[2]


@every_kind
@pytest.mark.parametrize("constant", [0, 0.1, 3000])
def test_constant_features_are_as_good_as_none(tmp_path, kind, constant):
    clips = clips_of(kind, layers=1)
    for clip in clips:
        clip.states[:] = constant
    result = run(job_of(tmp_path, kind, clips))
    assert result.states[0].shares == pytest.approx(result.featureless, abs=1e-3)


@every_kind
def test_neither_the_features_scale_nor_their_offset_matters(tmp_path, kind):
    values = []
    for number, (scale, offset) in enumerate([(1, 0), (1e-12, 5), (1e12, 5), (1, 1e4)]):
        clips = clips_of(kind, layers=1, strength=0.6)
        for clip in clips:
            clip.states = (clip.states + offset) * scale
        job = job_of(tmp_path / str(number), kind, clips, form="raw")
        values.append(value(job, run(job)))
    assert values == pytest.approx([values[0]] * 4, abs=0.02)


@every_kind
def test_a_folds_test_data_shapes_nothing_of_its_probe(tmp_path, kind):
    clips = clips_of(kind, strength=0.7)
    before = run(job_of(tmp_path / "before", kind, clips))
    kept, *changed = rotated_folds(len(clips))[0].test
    for clip in (clips[position] for position in changed):
        clip.states = clip.states[:, :, ::-1] * np.arange(clip.states.shape[2])
        clip.tracks = clip.tracks[:, ::-1]
        clip.label = clip.label and "new"
    after = run(job_of(tmp_path / "after", kind, clips))
    for old, new in zip(before.states, after.states, strict=True):
        assert (old.dev_loss[0], old.penalty[0]) == (new.dev_loss[0], new.penalty[0])
        assert old.shares[kept] == new.shares[kept]
        assert old.dev_loss[1] != new.dev_loss[1]


@every_kind
def test_neither_cores_nor_seed_nor_memory_changes_a_bit(tmp_path, monkeypatch, kind):
    job = job_of(tmp_path, kind, clips_of(kind))
    monkeypatch.setenv("HARNESS_CORES", "1")
    alone = run(job)
    monkeypatch.setenv("HARNESS_CORES", "3")
    monkeypatch.setattr(frames, "_KEPT_BYTES", 0)
    torch.manual_seed(5)
    assert run(job.model_copy(update={"seed": 5})) == alone


@every_kind
def test_one_example_in_each_part_gives_finite_figures(tmp_path, kind):
    job = job_of(tmp_path, kind, clips_of(kind)[:6], folds=[Fold(train=[0], dev=[1], test=[5])])
    result = run(job)
    assert np.isfinite([[*each.shares, *each.dev_loss] for each in result.states]).all()


@every_kind
def test_the_first_states_are_probed_as_a_model_that_has_no_others(tmp_path, kind):
    clips = clips_of(kind)
    cut = run(job_of(tmp_path / "cut", kind, clips, states=2))
    for clip in clips:
        clip.states = clip.states[:2]
    assert cut == run(job_of(tmp_path / "short", kind, clips))


@every_kind
def test_dev_is_summed_by_group_and_shows_the_state_that_tells(tmp_path, kind):
    job = job_of(tmp_path, kind, clips_of(kind))
    examples = [e.model_copy(update={"group": str(n % 3)}) for n, e in enumerate(job.examples)]
    result = run(job.model_copy(update={"examples": examples}))
    gains = np.array([each.dev_shares for each in result.states]) - result.dev_featureless
    gains *= METRICS[job.metric].direction / np.array(result.dev_weights)
    assert gains.shape == (LAYERS, 3)
    assert (gains[TELLING] > GAIN[kind]).all()
    assert (np.delete(gains, TELLING, 0) < 1).all()


def test_a_run_on_a_gpu_fits_its_linear_probes_on_the_cores(tmp_path):
    job = job_of(tmp_path, "classification", clips_of("classification"), device="cuda")
    assert job.device == "cpu"


@pytest.mark.parametrize("kind", ["classification", "recognition"])
def test_confidence_grows_with_what_the_features_tell(tmp_path, kind):
    means = []
    for strength in (0.2, 2):
        job = job_of(tmp_path / str(strength), kind, clips_of(kind, strength=strength, layers=1))
        means.append(np.mean([each.values["confidence"] for each in run(job).outputs]))
    assert 0 < means[0] < 0.85 < means[1] <= 1


def test_an_empty_part_is_named(tmp_path):
    folds = [Fold(train=[0, 1], dev=[], test=[2])]
    job = job_of(tmp_path, "classification", clips_of("classification"), folds=folds)
    with pytest.raises(InputError, match="no dev utterances"):
        run(job)


def test_a_worker_in_the_pinned_environment_gives_the_same(tmp_path, executor):
    job = job_of(tmp_path, "recognition", clips_of("recognition"))
    done = executor.run(job, Family.bundled("probes"), model="made-up", label="linear")
    assert LinearResult.read(done.folder / RESULT_FILE) == run(job)
