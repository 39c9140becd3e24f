import pytest

from harness.analysis.changes import Change
from harness.analysis.differences import differences
from tests.samples import sample_results, with_model


@pytest.fixture(scope="module")
def original():
    return sample_results(3)


def unlike(found):
    return {
        (row.model, row.figure): row.verdict for row in found.rows if row.verdict != "identical"
    }


def with_part(results, part, **changes):
    return with_model(
        results, 1, **{part: getattr(results.models[1], part).model_copy(update=changes)}
    )


def moved(results, **changes):
    jobs = [
        job.model_copy(update={"environment": job.environment.model_copy(update=changes)})
        for job in results.models[1].jobs
    ]
    return with_model(results, 1, jobs=jobs)


def test_an_exact_repeat_is_identical_even_if_it_took_longer(original):
    found = differences(original, moved(original, seconds=99))
    assert found.reproduced
    assert (unlike(found), found.changes) == ({}, [])
    assert {"upstream_macs", "asr_wer", "score"} <= {row.figure for row in found.rows}


def test_a_count_that_is_off_by_one_fails(original):
    macs = original.models[1].cost.upstream_macs
    found = differences(original, with_part(original, "cost", upstream_macs=macs + 1))
    assert not found.reproduced
    assert [(r.original, r.again) for r in found.rows if r.verdict == "different"] == [
        (macs, macs + 1)
    ]


@pytest.mark.parametrize(("shift", "verdict"), [(0.9, "within tolerance"), (-1.1, "different")])
def test_a_metric_is_judged_by_its_tolerance(original, shift, verdict):
    tasks = original.models[1].tasks
    shifted = tasks | {"asr": tasks["asr"] | {"wer": tasks["asr"]["wer"] + shift}}
    found = differences(original, with_model(original, 1, tasks=shifted))
    assert unlike(found) == {("wav2vec2", "asr_wer"): verdict}
    assert found.reproduced is (verdict != "different")


@pytest.mark.parametrize(("shift", "verdict"), [(5, "within tolerance"), (200, "different")])
def test_the_scores_tolerance_follows_from_the_metrics(original, shift, verdict):
    again = with_model(original, 1, score=original.models[1].score + shift)
    assert unlike(differences(original, again)) == {("wav2vec2", "score"): verdict}


def test_other_features_are_no_failure_in_another_runtime(original):
    again = moved(with_part(original, "features", sha256="0" * 64), runtime="docker")
    found = differences(original, again)
    assert found.reproduced
    assert unlike(found) == {("wav2vec2", "features.sha256"): "differs with the environment"}
    assert found.changes == [Change("software", "fairseq: runtime", "venv", "docker", ["wav2vec2"])]


def test_other_features_fail_in_the_same_environment_or_from_other_weights(original):
    again = with_part(original, "features", sha256="0" * 64)
    assert not differences(original, again).reproduced
    found = differences(
        original, with_model(moved(again, device="cuda"), 1, inputs={"model.pt": "1"})
    )
    assert not found.reproduced
    assert {(c.kind, c.what) for c in found.changes} == {
        ("input", "model.pt"),
        ("hardware", "device"),
    }


def test_what_did_not_run_again_is_not_reproduced(original):
    no_features = with_model(original, 1, features=None)
    no_model = original.model_copy(update={"models": original.models[:2]})
    for partial in no_features, no_model:
        found = differences(original, partial)
        assert not found.reproduced
        assert set(unlike(found).values()) == {"not reproduced"}


def test_a_stage_that_the_original_had_to_skip_is_no_failure(original):
    found = differences(with_model(original, 1, features=None), original)
    assert found.reproduced
    assert set(unlike(found).values()) == {"new"}


def test_another_protocol_is_a_difference(original):
    found = differences(original, original.model_copy(update={"protocol": "other"}))
    assert unlike(found) == {("", "protocol"): "different"}


@pytest.mark.parametrize(
    ("task", "metric", "seen"),
    [("asr", "wer", 1.3), ("sid", "accuracy", 3.8), ("se", "pesq", 0.027)],
)
def test_what_another_cpu_was_seen_to_do_to_training_is_tolerated_only_elsewhere(
    original, task, metric, seen
):
    def reproduced(shift, **environment):
        tasks = original.models[1].tasks
        shifted = tasks | {task: tasks[task] | {metric: tasks[task][metric] + shift}}
        again = moved(with_model(original, 1, tasks=shifted), **environment)
        return differences(original, again).reproduced

    hardware = original.models[1].environment.hardware.model_copy(update={"cpu": "another"})
    assert reproduced(seen, hardware=hardware)
    assert not reproduced(seen)
    assert not reproduced(4 * seen, hardware=hardware)


def test_parts_may_be_renamed_but_not_cost_otherwise():
    def with_parts(results, parts):
        cost = results.models[0].cost
        utterances = [each.model_copy(update={"modules": parts}) for each in cost.utterances]
        model = results.models[0].model_copy(
            update={"cost": cost.model_copy(update={"utterances": utterances})}
        )
        return results.model_copy(update={"models": [model]})

    original = with_parts(sample_results(1, probes=False), {"extracter.0": 5, "extracter.1": 2})
    assert differences(original, with_parts(original, {"deltas": 2, "bank": 5})).reproduced
    assert not differences(original, with_parts(original, {"deltas": 3, "bank": 4})).reproduced
