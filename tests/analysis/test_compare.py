import pytest

from harness.analysis.anchors import SavedAnchors, anchors_of
from harness.analysis.compare import compare, published_scores, spearman
from harness.analysis.derive import derive
from harness.results.run import Screening
from tests.samples import sample_results, with_model


@pytest.fixture(scope="module")
def first():
    return sample_results(2, seed=1)


@pytest.fixture(scope="module")
def second():
    return sample_results(3, seed=2)


def names(group):
    return [model.name for model in group.results.models]


def test_like_runs_are_merged_with_one_fbank_and_scored_together(first, second):
    [group] = compare([("monday", first), ("friday", second)]).groups
    assert names(group) == ["fbank", "wav2vec2 (monday)", "wav2vec2 (friday)", "hubert"]
    assert first.models[1].score is None
    assert all(model.score is not None for model in group.results.models)
    assert group.results.models[1].tasks == first.models[1].tasks
    assert group.spearman is None


def test_other_protocols_and_utterance_sets_are_never_ranked_together(first, second):
    own = second.utterance_set.model_copy(update={"id": "own-1"})
    runs = [
        ("a", first),
        ("b", second.model_copy(update={"protocol": "minisuperb-1"})),
        ("c", second.model_copy(update={"utterance_set": own})),
        ("d", sample_results(2, probes=False)),
    ]
    assert [group.runs for group in compare(runs).groups] == [["a"], ["b"], ["c"], ["d"]]


def test_a_run_given_twice_counts_once(first):
    [group] = compare([("run", first), ("run.zip", first)]).groups
    assert group.results == first


def test_runs_with_the_same_label_still_give_distinct_names(first, second):
    [group] = compare([("run", first), ("run", second)]).groups
    assert names(group)[1:3] == ["wav2vec2 (run)", "wav2vec2 (run, 2)"]


def test_a_failed_fbank_gives_way_to_a_finished_one(first, second):
    broken = derive(with_model(first, 0, status="failed", probes={}))
    [group] = compare([("a", broken), ("b", second)]).groups
    assert group.results.ranking.why_no_score is None


def test_saved_anchors_are_kept_only_if_every_run_used_them(first, second):
    saved = SavedAnchors("lab.json", anchors_of(second))
    a, b = derive(first, saved), derive(second, saved)
    [shared] = compare([("a", a), ("b", b)]).groups
    [mixed] = compare([("a", a), ("b", second)]).groups
    assert shared.results.models[1].score == a.models[1].score
    assert mixed.results.ranking.anchors_from == "compared models"


def test_spearman_uses_published_models_with_real_weights():
    published = published_scores()
    models = [
        model.model_copy(
            update={"score": published[model.published.name] if model.published else 5}
        )
        for model in sample_results(6, probes=False).models
    ]
    assert spearman(models).rho == pytest.approx(1)
    assert len(spearman(models).models) == 5
    # HuBERT Base falls behind wav2vec 2.0 Base, its neighbour: 1 - 6 * 2 / (5 * 24).
    models[2] = models[2].model_copy(update={"score": 600})
    assert spearman(models).rho == pytest.approx(0.9)
    models[2] = models[2].model_copy(update={"random_weights": True})
    assert spearman(models) is None


def test_screened_checkpoints_are_placed_among_those_of_all_the_runs():
    results = sample_results(2, seeds=3)
    first = Screening(step=None, effective_rank=None, position=1, dropped=None)
    strong = with_model(results, 1, screening=first)
    weak = with_model(strong, 1, probes=results.models[0].probes)
    [group] = compare([("weak", weak), ("strong", strong)]).groups
    assert [model.screening.position for model in group.results.models[1:]] == [2, 1]


def test_profiled_recordings_lose_their_names_beside_a_run_without_them(first, second):
    text = second.model_dump_json(by_alias=True)
    for number, each in enumerate(second.utterance_set.utterances):
        text = text.replace(f'"{each.id}"', f'"anna/{number}.wav"')
    named = type(second).model_validate_json(text)
    settings = named.settings.model_copy(update={"include_private": True})
    named = named.model_copy(update={"settings": settings})
    assert "anna" in named.model_dump_json()
    for runs in ([("a", first), ("b", named)], [("b", named), ("a", first)]):
        [group] = compare(runs).groups
        assert "anna" not in group.results.model_dump_json()
        hubert = next(model for model in group.results.models if model.name == "hubert")
        assert hubert.cost == second.models[2].cost
