"""What a report says, read back from each format."""

import pytest

from harness.analysis.anchors import AnchorsFile, Best, SavedAnchors
from harness.analysis.derive import derive
from harness.analysis.evaluation_cost import FORMULA
from harness.analysis.published import published_cost
from harness.contract.environment import Gpu
from harness.results.run import Skipped
from tests.report.cases import (
    READERS,
    as_published,
    changed,
    csv_rows,
    html_page,
    markdown_text,
    screened,
    troubled,
    with_cost,
    with_failure,
    with_probe,
)
from tests.samples import sample_results, with_model

NOT_THE_PAPERS = "Quality figures here are not the paper's"


@pytest.fixture(params=READERS)
def read(request):
    return lambda results: " ".join(READERS[request.param](results).split())


@pytest.fixture(scope="module")
def counted():
    return as_published(as_published(sample_results(2, probes=False), 0), 1)


@pytest.fixture(scope="module")
def probed():
    return sample_results(3)


def with_environment(results, index, **changes):
    model = results.models[index]
    jobs = [changed(job, environment=changed(job.environment, **changes)) for job in model.jobs]
    return with_model(results, index, jobs=jobs)


def test_a_clean_run_gives_exact_integers_and_no_alarm(read, counted):
    text, cost = read(counted), counted.models[1].cost
    for figure in (
        cost.params,
        cost.upstream_macs,
        cost.superb_macs,
        *cost.downstream_macs.values(),
    ):
        assert f"{figure:,}" in text
    assert "identical" in text
    for alarm in ("differ from", "failed", "did not run", "not exact", "Unpinned", "Random", "≥"):
        assert alarm not in text


def test_trouble_is_stated_with_its_cause(read):
    text = read(troubled("XYZ"))
    for statement in (
        "XYZ failed. XYZ",
        "Stage 'extraction' did not run for XYZ 1. XYZ",
        "The count for XYZ 1 is not exact",
        "could not be counted: XYZ.",
        "resampled from 44100 Hz: XYZ",
        "could not be computed for 1 SE utterance",
        "Dropped. XYZ",
        "0.2500",
        "≥",
    ):
        assert statement in text


def test_models_skipped_for_one_cause_share_one_note_with_the_remedy(read, counted):
    skipped = [Skipped(stage="extraction", cause="No recordings.", remedy="Pass --data.")]
    text = read(with_model(with_model(counted, 0, skipped=skipped), 1, skipped=skipped))
    assert "did not run for fbank and wav2vec2. No recordings." in text
    assert text.count("Pass --data.") == 1


def test_a_run_in_which_every_model_failed_still_reports(read, counted):
    text = read(with_failure(changed(counted, models=[]), "mine", "It ran out of memory."))
    assert "mine failed. It ran out of memory." in text


def test_a_count_one_off_the_published_one_is_a_difference(read, counted):
    text = read(with_cost(counted, 1, superb_macs=counted.models[1].cost.superb_macs + 1))
    assert "Counts for wav2vec2 differ from the published ones. This concerns: superb_macs." in text
    assert "1 of 6 differ" in text


@pytest.mark.parametrize(
    ("macs", "verdict"), [(825_640_705_120, "same digits"), (825_646_000_000, "1 of 1 differ")]
)
def test_a_rounded_published_figure_is_compared_to_its_own_digits(counted, macs, verdict):
    results = with_model(counted, 1, published=published_cost("DistilHuBERT"))
    assert csv_rows(with_cost(results, 1, superb_macs=macs), "summary")[1]["Published"] == verdict


def test_the_recurrent_fault_is_explained_beside_the_true_cost(read, counted):
    results = with_model(counted, 1, published=published_cost("modified CPC"))
    text = read(with_cost(results, 1, upstream_macs=149_199_224_832, recurrent_fault=True))
    assert "costs 149,199,224,832 MACs, not the published 202,557,865,984" in text
    assert "halves the work of recurrent layers" in text


def test_other_recordings_are_never_compared_with_the_leaderboard(read, counted):
    results = with_model(counted, 1, published=published_cost("HuBERT Base"))
    text = read(changed(results, utterance_set=changed(results.utterance_set, id="own-1")))
    assert "no leaderboard comparison" in text
    for trace in ("1,669,156,022,848", "HuBERT", "identical", "differ from", "LibriSpeech"):
        assert trace not in text


def test_an_unpinned_job_and_a_random_control_are_called_so(read, probed):
    results = with_environment(probed, 1, runtime="current", lock_sha256=None)
    text = read(with_model(results, 2, random_weights=True))
    assert "Unpinned software ran wav2vec2." in text
    assert "Random weights: hubert." in text
    assert "hubert (random)" in text


def test_only_the_full_recipe_goes_without_the_protocol_warning(read, probed):
    assert NOT_THE_PAPERS in read(probed)
    results = changed(probed, settings=changed(probed.settings, suite="minisuperb"))
    assert "other training lengths or test sets" in read(results)
    full = {"asr": (20_000, 2620), "sid": (20_000, 8251), "se": (10_000, 824), "ss": (15_000, 3000)}
    for index, model in enumerate(probed.models):
        for task, (updates, tested) in full.items():
            probe = model.probes[task]
            training = changed(probe.training, updates=updates)
            sizes = probe.split_sizes | {"test": tested}
            results = with_probe(results, index, task, training=training, split_sizes=sizes)
    assert NOT_THE_PAPERS not in read(results)
    few_shot = changed(results, settings=changed(results.settings, fraction=0.01))
    assert "trained on 1% of the data" in read(few_shot)


def test_with_no_score_the_metrics_and_the_reason_are_given(read):
    results = sample_results(2, tested=4)
    text = read(results)
    assert f"There is no score. {results.ranking.why_no_score}" in text
    assert f"{results.models[1].tasks['asr']['wer']:.1f}" in text


def test_only_a_winner_at_the_grid_s_edge_is_flagged(read):
    assert "edge" not in read(sample_results(1, tested=2, rates=(1e-4, 1e-3, 1e-2)))
    assert "at the edge of its grid" in read(sample_results(1, tested=2, rates=(1e-4, 1e-3)))


def test_enhancement_stands_beside_the_noisy_input(read, probed):
    tasks = probed.models[1].tasks
    noisy = tasks["se"]["input_pesq"]
    assert "noisy input" in read(probed)
    assert f"{noisy:.3f}" in read(probed)
    assert "no better" not in read(probed)
    worse = with_model(probed, 1, tasks=tasks | {"se": tasks["se"] | {"pesq": noisy - 0.1}})
    assert "PESQ is no better than the noisy input's" in read(worse)


def test_the_score_names_its_anchors_source(probed):
    best = {name: Best(value=anchor.best) for name, anchor in probed.ranking.anchors.items()}
    saved = derive(
        probed, SavedAnchors("mine.json", AnchorsFile(protocol=probed.protocol, best=best))
    )
    assert "best among the compared models" in markdown_text(probed)
    assert "best value saved in mine.json" in markdown_text(saved)
    assert "own anchors are unpublished" in markdown_text(saved)


def test_equal_models_tie_and_neither_leads(probed):
    best = max(probed.models, key=lambda model: model.score)
    results = derive(changed(probed, models=[probed.models[0], best, changed(best, name="twin")]))
    assert [row["Remark"] for row in csv_rows(results, "score")] == ["", "tied", ""]
    places = [
        (row["Place"], row["Lowest place"])
        for row in csv_rows(results, "standings")
        if row["Metric"] == "Score"
    ]
    assert places == [("1", "2"), ("1", "2"), ("3", "3")]


def test_a_chain_of_ties_does_not_put_its_far_end_first(probed):
    a, b, c = probed.ranking.standings["score"]
    chain = [
        changed(a, rank=1, tied_with=[b.model]),
        changed(b, rank=1, tied_with=[a.model, c.model]),
        changed(c, rank=2, tied_with=[b.model]),
    ]
    standings = probed.ranking.standings | {"score": chain}
    results = changed(probed, ranking=changed(probed.ranking, standings=standings))
    assert [row["Remark"] for row in csv_rows(results, "score")] == ["", "tied", ""]
    assert [(row["Place"], row["Lowest place"]) for row in csv_rows(results, "standings")[:3]] == [
        ("1", "2"),
        ("1", "3"),
        ("2", "3"),
    ]


def test_a_lower_bound_is_kept_off_the_pareto_front(probed):
    def front(results):
        return [row["Model"] for row in csv_rows(results, "pareto-front")]

    assert "wav2vec2" in front(probed)
    assert "wav2vec2" not in front(with_cost(probed, 1, exact=False))


def test_screening_ends_in_one_ranked_table_and_a_plot_over_steps():
    results = screened()
    rows = csv_rows(results, "screening")
    assert [row["Place"] for row in rows] == ["1", "2", "3", ""]
    assert rows[-1]["Checkpoint"] == "step-4000"
    assert rows[-1]["Outcome"] == "Dropped. over --max-macs"
    text = html_page(results).text
    assert text.count("Training step") == 6  # The score, four tasks and the effective rank.
    assert "advisory" in text


def test_the_manifest_is_complete_and_gives_each_environment_once(probed):
    gpu = Gpu(name="Card 9", memory_bytes=80 * 2**30, capability="9.0", driver="570.86")
    image = {"image_id": "sha256:1a", "base_image": "cuda:12", "base_digest": "sha256:2b"}
    environment = probed.models[0].environment
    results = with_environment(probed, 0, hardware=changed(environment.hardware, gpu=gpu), **image)
    text = markdown_text(with_environment(results, 2, seconds=99.0))
    for fact in (
        *image.values(),
        *("Card 9, 80.0 GiB", "570.86", "Sample CPU", "8.0 GiB", "3.11.7", "12.8", "numpy"),
        environment.lock_sha256,
        probed.models[1].inputs["model.pt"],
        " ".join(probed.command),
        "Seed: 1337",
        "Used for: wav2vec2 and hubert",
    ):
        assert fact in text
    assert text.count("Lock SHA-256") == 2


def test_a_report_states_its_limits_and_its_formula(probed):
    text = markdown_text(probed)
    for statement in ("32 utterances is a proxy", "MACs are not latency", FORMULA):
        assert statement in text
