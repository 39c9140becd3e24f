import csv
import json
from pathlib import Path

import pytest

from harness.analysis.anchors import Best, SavedAnchors, anchors_of, read_anchors
from harness.analysis.compare import published_scores
from harness.analysis.derive import derive
from harness.analysis.evaluation_cost import evaluation_cost
from harness.analysis.places import outclassed_by, places
from harness.analysis.score import score, scored_metrics
from harness.basics.bundled import PACKAGE
from harness.errors import HarnessError, InputError
from harness.results.quality import Anchor
from harness.results.run import Results
from tests.samples import sample_results, with_model

TASKS = sample_results(1).tasks


@pytest.fixture(scope="module")
def results():
    return sample_results(4)


@pytest.fixture
def anchors_file(results, tmp_path):
    path = tmp_path / "anchors.json"
    path.write_text(anchors_of(results).model_dump_json())
    return path


def only(results, *indices):
    return results.model_copy(update={"models": [results.models[i] for i in indices]})


def without_task(results, index, task):
    probes = {name: probe for name, probe in results.models[index].probes.items() if name != task}
    return with_model(results, index, probes=probes)


def why_no_score(results, anchors=None):
    derived = derive(results, anchors)
    assert "score" not in derived.ranking.standings
    assert all(model.score is None for model in derived.models)
    assert derived.ranking.standings["asr_wer"]
    return derived.ranking.why_no_score


def test_the_eleven_superb_challenge_scores_are_reproduced():
    """The anchors are the Challenge's for its public set, from the SUPERB leaderboard's source."""
    with Path(__file__).with_name("challenge_anchors.csv").open() as file:
        anchors = {
            row.pop("metric"): Anchor(**row, best_model=None) for row in csv.DictReader(file)
        }
    scored = {metric: metric.partition("_")[::2] for metric in anchors}
    with (PACKAGE / "data" / "leaderboard.csv").open(encoding="utf-8") as file:
        rows = {row["model"]: {m: float(row[m]) for m in anchors} for row in csv.DictReader(file)}
    assert rows["FBANK"]["asr_wer"] == 23.18
    scores = {name: round(score(metrics, anchors, scored)) for name, metrics in rows.items()}
    assert len(scores) == 11
    assert scores == published_scores()


def points(results, task, metric, best):
    """Of the model at position 2."""
    zero, *others = (model.tasks[task][metric] for model in results.models)
    return 1000 * (others[1] - zero) / (best(others) - zero)


def test_scores_follow_the_formula_with_each_task_counted_once(results):
    enhancement = (points(results, "se", "pesq", max) + points(results, "se", "stoi", max)) / 2
    others = points(results, "asr", "wer", min) + points(results, "sid", "accuracy", max)
    expected = (others + enhancement + points(results, "ss", "si_sdri", max)) / 4
    assert results.models[0].score == 0
    assert results.models[2].score == pytest.approx(expected)
    assert results.ranking.anchors_from == "compared models"
    assert all(
        r.interval.low < r.value < r.interval.high for r in results.ranking.standings["score"]
    )


def test_deriving_again_from_the_saved_file_changes_nothing(results):
    assert derive(Results.model_validate_json(results.model_dump_json(by_alias=True))) == results


def test_a_run_without_probes_has_no_ranking():
    assert sample_results(2, probes=False).ranking is None


def test_one_model_gets_no_score(results):
    assert "two models" in why_no_score(only(results, 0, 1))


def test_a_task_that_nobody_ran_is_named(results):
    for index in range(4):
        results = without_task(results, index, "ss")
    assert "no result for SS" in why_no_score(results)


def test_there_is_no_score_without_fbank(results):
    assert "not among the models" in why_no_score(only(results, 1, 2, 3))
    assert "no result for SID" in why_no_score(without_task(results, 0, "sid"))


def test_a_task_on_which_nothing_beats_fbank_is_left_out_of_the_score(results):
    leader = next(
        m for m in results.models if m.name == results.ranking.anchors["se_pesq"].best_model
    )
    probes = results.models[0].probes | {"se": leader.probes["se"]}
    run = derive(with_model(results, 0, probes=probes))
    assert "better than FBANK on SE (PESQ), SE (STOI)" in run.ranking.left_out[0]
    rest = [("asr", "wer", min), ("sid", "accuracy", max), ("ss", "si_sdri", max)]
    assert run.models[2].score == pytest.approx(sum(points(run, *each) for each in rest) / 3)

    saved = anchors_of(run)
    saved.best["se_pesq"] = Best(value=saved.best["se_pesq"].value + 1e-4)  # As another CPU rounds.
    assert derive(run, SavedAnchors("lab", saved)).models[2].score == run.models[2].score


def test_there_is_no_score_where_nothing_beats_fbank_on_any_task(results):
    for index in (1, 2, 3):
        results = with_model(results, index, probes=results.models[0].probes)
    assert "so there is no scale" in why_no_score(results)


def test_failed_and_unfinished_models_do_not_touch_the_others_scores(results):
    alone = [model.score for model in derive(only(results, 0, 1, 2)).models]
    failed = with_model(results, 3, status="failed", cost=None, probes={})
    for run in failed, without_task(results, 3, "ss"):
        assert [model.score for model in derive(run).models] == [*alone, None]


def test_models_that_sat_different_tests_are_not_ranked(results):
    probes = results.models[1].probes
    other = probes | {"asr": probes["asr"].model_copy(update={"protocol": "other"})}
    with pytest.raises(HarnessError, match="did not sit the same asr test"):
        derive(with_model(results, 1, probes=other))


def test_saved_anchors_score_one_model_on_the_old_scale_and_are_remembered(results, anchors_file):
    alone = derive(only(results, 0, 2), read_anchors(anchors_file))
    assert alone.models[1].score == results.models[2].score
    assert alone.ranking.anchors_from == "anchors.json"
    assert derive(alone) == alone


def test_anchors_that_lack_a_metric_give_no_score(results, anchors_file):
    saved = json.loads(anchors_file.read_text())
    del saved["best"]["se_stoi"]
    anchors_file.write_text(json.dumps(saved))
    anchors = read_anchors(anchors_file)
    assert "no best value for SE (STOI)" in why_no_score(results, anchors)
    assert derive(derive(results, anchors)) == derive(results, anchors)


def test_anchors_of_another_protocol_are_refused(results, anchors_file):
    with pytest.raises(InputError, match=f"{results.protocol}, but .* minisuperb-1"):
        derive(results.model_copy(update={"protocol": "minisuperb-1"}), read_anchors(anchors_file))


def test_anchors_saved_by_a_windows_editor_read_the_same(anchors_file):
    clean = read_anchors(anchors_file)
    anchors_file.write_text(anchors_file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_anchors(anchors_file) == clean


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "cannot be read"),
        (b"{", "not an anchors file: Invalid JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b" " * 1_000_001, "1 MB limit"),
        (b'{"protocol": "p", "best": {"asr_wer": {"value": NaN}}}', "finite"),
    ],
    ids=range(5),
)
def test_a_bad_anchors_file_is_explained(tmp_path, data, message):
    if data:
        (tmp_path / "anchors.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_anchors(tmp_path / "anchors.json")


def test_the_evaluations_cost_follows_its_formula_and_counts_every_trial():
    model = sample_results(2, seeds=2, rates=(1e-4, 1e-3, 1e-2)).models[1]
    upstream, head = model.cost.upstream_macs / 32, model.cost.downstream_macs["asr"] / 32
    found = evaluation_cost(model.cost, {"asr": model.probes["asr"]}, TASKS)
    assert found.mini_macs == pytest.approx(244 * upstream + 6 * 600 * 8 * 3 * head)
    assert found.full_macs == pytest.approx(200_000 * 16 * (upstream + 3 * 9 * head))
    assert model.evaluation_cost.mini_macs > found.mini_macs


def test_features_that_two_tasks_share_are_charged_once():
    model = sample_results(2).models[1]
    asr, sid = model.probes["asr"], model.probes["sid"]
    apart = evaluation_cost(model.cost, {"asr": asr, "sid": sid}, TASKS)
    shared = sid.model_copy(update={"extraction": asr.extraction})
    together = evaluation_cost(model.cost, {"asr": asr, "sid": shared}, TASKS)
    saved = sid.extracted_utterances * model.cost.upstream_macs / 32
    assert apart.mini_macs - together.mini_macs == pytest.approx(saved)


def test_a_misspelt_metric_among_the_anchors_is_named(results, anchors_file):
    anchors_file.write_text(anchors_file.read_text().replace("asr_wer", "asr_wre"))
    with pytest.raises(InputError, match="Did you mean 'asr_wer'"):
        read_anchors(anchors_file).require_metrics(scored_metrics(results.tasks))


def with_outputs(results, index, task, change):
    probe = results.models[index].probes[task]
    trials = [
        trial.model_copy(update={"outputs": list(map(change, range(999), trial.outputs))})
        for trial in probe.trials
    ]
    probes = results.models[index].probes | {task: probe.model_copy(update={"trials": trials})}
    return with_model(results, index, probes=probes)


def test_a_lead_over_fbank_that_is_within_the_noise_sets_no_scale(results):
    zero = results.models[0].outputs("ss")[0]

    def barely_better(index, output):
        value = zero[index].values["si_sdri"] + 0.01 + (-1) ** index
        return output.model_copy(update={"values": {"si_sdri": value}})

    for index in (1, 2, 3):
        results = with_outputs(results, index, "ss", barely_better)
    assert "clearly better than FBANK on SS (SI-SDRi)" in derive(results).ranking.left_out[0]


def test_a_probe_that_learned_nothing_is_called_that_and_beats_no_other(results):
    def silent(_, output):
        return output.model_copy(update={"hypothesis": ""})

    def babbling(_, output):
        return output.model_copy(update={"hypothesis": "Q " * 90})

    derived = derive(with_outputs(with_outputs(results, 1, "asr", silent), 2, "asr", babbling))
    assert ["asr" in model.learned_nothing for model in derived.models] == [
        False,
        True,
        True,
        False,
    ]
    table = {standing.model: standing for standing in derived.ranking.standings["asr_wer"]}
    assert "hubert" in table["wav2vec2"].tied_with


def test_seeds_tested_on_different_utterances_are_refused():
    results = sample_results(1, seeds=2)
    results.models[0].probes["sid"].trials[1].outputs.pop()
    with pytest.raises(HarnessError, match="did not sit the same sid test"):
        derive(results)


def test_linear_probes_give_every_states_value():
    model = sample_results(3, probes="linear").models[1]
    layers = model.layers["ss"]
    assert (layers.metric, layers.chosen, len(layers.test)) == ("si_sdri", 6, 13)
    assert layers.test[6] == model.tasks["ss"]["si_sdri"]
    assert all(
        at.low < value < at.high for at, value in zip(layers.intervals, layers.test, strict=True)
    )


def with_a_proven_task(results):
    """Its models finish in the opposite order to that on SS."""
    first, second = (model.linear_probes["ss"] for model in results.models[1:])
    for index, probe in enumerate([results.models[0].linear_probes["ss"], second, first]):
        probes = results.models[index].linear_probes | {"asr": probe}
        results = with_model(results, index, linear_probes=probes)
    proven = results.tasks["ss"].model_copy(update={"kind": "recognition"})
    return derive(results.model_copy(update={"tasks": results.tasks | {"asr": proven}}))


def test_an_unproven_task_is_measured_but_decides_neither_score_nor_place():
    alone = sample_results(3, probes="linear", tested=200, seed=1)
    best, other, _ = (each.model for each in alone.ranking.standings["ss_si_sdri"])
    assert "not shown to agree" in alone.ranking.why_no_score
    assert places(alone, [other, best]) == {best: 1, other: 2}

    both = with_a_proven_task(alone)
    assert both.ranking.standings["ss_si_sdri"] == alone.ranking.standings["ss_si_sdri"]
    assert list(both.ranking.anchors) == ["asr_si_sdri"]
    assert "On SS" in both.ranking.left_out[0]
    assert next(m.score for m in both.models if m.name == other) == pytest.approx(1000)
    assert places(both, [other, best]) == {other: 1, best: 2}
    assert outclassed_by(both, [other, best]) == {other: [], best: [other]}


def test_anchors_saved_when_unproven_tasks_were_scored_still_serve():
    run = with_a_proven_task(sample_results(3, probes="linear"))
    old = SavedAnchors("old", anchors_of(run))
    old.contents.best["ss_si_sdri"] = Best(value=9, model="hubert")
    old.require_metrics(scored_metrics(run.tasks))
    assert [m.score for m in derive(run, old).models] == [m.score for m in run.models]
