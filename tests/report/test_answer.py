"""What stands at the top of the terminal, the reports, the rows and the paper's table."""

import re

import pytest

from harness import load_run
from harness.analysis.derive import derive
from harness.archive.run import Run
from harness.contract.probes import Output
from harness.report.compose import run_document
from harness.report.figures import _drawn, _styled
from harness.report.render import render
from tests.report.cases import (
    READERS,
    changed,
    csv_rows,
    markdown_text,
    screened,
    terminal,
    with_cost,
)
from tests.samples import own_data_results, sample_results, with_model
from tests.support import ROOT

STORED = ROOT / "tests" / "end_to_end" / "stored"


@pytest.fixture(params=READERS)
def read(request):
    """The words, without those that only lay them out."""

    def words(results):
        text = re.sub(r"[|()]", " ", READERS[request.param](results))
        return " ".join(re.sub(r"(?<=\.\d)(?=\d+\.\d to)", " ", text).split())

    return words


@pytest.fixture(scope="module")
def ranked():
    return own_data_results()


def with_task(results, **changes):
    return changed(
        results, tasks={t: changed(each, **changes) for t, each in results.tasks.items()}
    )


def with_doubt(results, **doubt):
    return changed(results, models=[changed(each, **doubt) for each in results.models], choice={})


def main_charts(results):
    summary = run_document(results).parts[0].sections[0]
    return next(block.charts for block in summary.blocks if block.kind == "figure")


def test_the_top_says_what_was_read_then_each_state_with_its_own_cost(read, ranked):
    results = with_task(ranked, cautions=["This may measure the recordings."])
    top = read(results).partition("Figures are on")[0]
    first, second, _ = ranked.ranking.standings["mood_balanced_accuracy"]
    costs = {"large": "2.10", "small": "0.525"}  # Seven blocks of each.
    parts = [
        "mood: 4 classes, 200 clips, 10 speakers kept apart in 5 folds",
        "read: path, label, speaker",
        "This may measure the recordings.",
        "GMACs a clip",
    ]
    for each in (first, second):
        interval = f"{each.interval.low:.1f} to {each.interval.high:.1f}"
        parts += [each.model, "4/12", f"{each.value:.1f}", interval, costs[each.model]]
    assert re.search(".*".join(map(re.escape, [*parts, "tied", "fbank"])), top)
    assert len(top) < 800


def test_nothing_that_the_run_did_not_touch_is_in_its_summary(ranked):
    summary = markdown_text(ranked).partition("## Quality")[0]
    for text in (summary, terminal(ranked)):
        top, _, cost = text.partition("Each whole model's cost")
        assert not re.search(r"ASR|SID|head|leaderboard|paper|SUPERB Chall|[sS]core", top)
        assert f"{ranked.models[1].cost.upstream_macs:,}" in cost
        assert "ASR" not in cost


def test_a_run_about_cost_leads_with_cost(read):
    results = sample_results(2, probes=False)
    top = read(results).partition(f"{results.models[1].cost.upstream_macs:,}")[0]
    assert f"up to {results.models[1].cost.upstream_macs / 1e9:,.0f} GMACs for wav2vec2" in top
    assert not re.search("Quality|ASR|[sS]core", top)


def test_a_screening_over_several_tasks_leads_with_its_places(read):
    assert re.search("Checkpoints, best first.*Score over.*ASR:", read(screened()))


def test_the_choice_is_given_with_its_bound_rounded_up_and_its_speed(read, ranked):
    choice = changed(
        ranked.choice["mood"], best_state=9, may_be_worse_by=3.01, real_time_factor=0.01234
    )
    text = read(changed(ranked, choice={"mood": choice}))
    assert f"tied with the best: {choice.model} at state {choice.state}, {choice.value:.1f}" in text
    assert "real-time factor of 0.012; it may be up to 3.1 points worse." in text


def test_a_choice_that_is_itself_the_best_is_not_called_tied_with_it(ranked):
    choice = ranked.choice["mood"]
    alone = changed(choice, best_model=choice.model, best_state=choice.state, may_be_worse_by=0)
    shown = terminal(changed(ranked, choice={"mood": alone}))
    assert "Best on dev, and nothing cheaper is tied with it" in shown
    assert "worse" not in shown


def test_a_budget_is_stated_and_states_keep_the_whole_model_s_last(read, ranked):
    probe = ranked.models[1].linear_probes["mood"]
    first = changed(probe, states=probe.states[:5], state_macs=probe.state_macs[:5])
    results = with_model(ranked, 1, linear_probes={"mood": first})
    text = read(derive(changed(results, settings=changed(ranked.settings, max_macs=22 * 10**8))))
    assert re.search("within 2.20 GMACs a clip competed.*large ?4/12", text)


def test_folds_that_chose_different_states_are_owned_up_to(ranked):
    assert not re.search(r"\*|folds chose", terminal(ranked))
    results = own_data_results(chosen=[3, 4, 6, 4, 4])
    assert "4/12*" in terminal(results)
    for text in (terminal(results), render(results, "latex")["tables.tex"]):
        assert "folds chose different states" in " ".join(text.split())


def test_too_few_to_tell_is_never_called_nothing_learned(read, ranked):
    text = read(with_doubt(ranked, too_few_to_tell=["mood"]))
    assert "Too few speakers were tested to tell" in text
    assert not re.search("othing was learned|learned nothing|Cheapest|Best on", text)
    assert "Nothing was learned" in read(with_doubt(ranked, learned_nothing=["mood"]))


def test_unproven_probes_are_marked_and_the_score_names_its_tasks(read, ranked):
    separating = sample_results(names=[model.name for model in ranked.models], probes="linear")
    models = [
        changed(model, linear_probes=model.linear_probes | other.linear_probes)
        for model, other in zip(ranked.models, separating.models, strict=True)
    ]
    results = derive(changed(ranked, models=models, tasks=ranked.tasks | separating.tasks))
    assert re.search("SS: separation[^.]* unproven.*Score over mood:.*On SS,", read(results))
    assert "unproven" not in read(ranked)
    files = render(results, "latex")
    assert all("On SS, the probes are unproven" in files[f"{f}.tex"] for f in ("tables", "methods"))


def test_each_subgroup_gets_its_figure(read, ranked):
    clips = ranked.tasks["mood"].groups
    sexes = {clip: "female" if int(clip) < 80 else "male" for clip in clips}
    results = derive(with_task(ranked, by="sex", subgroups=sexes))
    part = results.models[1].subgroups["mood"]["male"]
    figures = (f"{each:.1f}" for each in (part.value, part.interval.low, part.interval.high))
    assert re.search(" ?".join(["By sex.*large[^.]* ?male", "120", *figures]), read(results))


def test_an_older_run_says_that_its_costs_are_of_other_clips(read):
    results = load_run(STORED / "schema-2-linear.zip").results
    text = read(results)
    assert "GMACs a clip" not in text
    assert "224.86 s , not over the task's tested clips" in text
    narrow = next(row for row in csv_rows(results, "answer-3") if "narrow" in row["Model"])
    to_state_0 = sum(each.state_macs[0] for each in results.models[0].cost.utterances)
    assert float(narrow["GMACs on the 32"]) == to_state_0 / 1e9


def test_the_front_is_by_the_task_s_clips_where_the_32_would_reverse_it(ranked):
    small = ranked.models[2].cost
    dear = [changed(u, state_macs=[10**14] * small.layers) for u in small.utterances]
    results = with_cost(ranked, 2, upstream_macs=10**16, utterances=dear)
    front = {(r["Model"], r["State"]): r["GMACs a clip"] for r in csv_rows(results, "pareto-front")}
    assert float(front["small", "4"]) == 7 * 75_000_001 / 1e9
    assert ("large", "0") not in front


def test_the_main_chart_has_every_state_at_its_cost_and_rings_the_choice(ranked):
    (chart,), choice = main_charts(ranked), ranked.choice["mood"]
    layers = {model.name: model.layers["mood"] for model in ranked.models}
    assert {each.label: each.points for each in chart.series} == {
        name: list(zip(own.macs_per_clip, own.test, strict=True)) for name, own in layers.items()
    }
    chosen = layers[choice.model]
    assert chart.ring == (chosen.macs_per_clip[choice.state], chosen.test[choice.state])
    assert render(ranked, "html")["report.html"].count('class="ring"') == 1


@_styled
def test_no_marker_or_label_of_a_figure_is_cut():
    ranked = own_data_results(tasks=["emotion-of-callers"])
    by_state = run_document(ranked).parts[0].sections[2].blocks[0].charts
    for chart in (*main_charts(ranked), *by_state):
        canvas = _drawn(chart)
        canvas.draw_without_rendering()
        (axes,) = canvas.axes
        assert axes.yaxis.label.get_window_extent().y1 <= canvas.bbox.y1
        left, bottom = (axes.spines[side].get_window_extent() for side in ("left", "bottom"))
        for line in axes.get_lines():
            box = line.get_window_extent()
            assert not line.get_clip_on()
            assert box.x0 > left.x1
            assert box.y0 > bottom.y1


def test_rows_lead_with_the_answer_and_keep_every_number(ranked):
    run, standing = Run(ranked, {}), ranked.ranking.standings["mood_balanced_accuracy"][0]
    first, *_ = rows = run.rows()
    model = next(model for model in ranked.models if model.name == standing.model)
    assert first | {"choice": None} == {
        "model": model.name,
        "task": "mood",
        "metric": "balanced_accuracy",
        "value": standing.value,
        "low": standing.interval.low,
        "high": standing.interval.high,
        "state": 4,
        "macs_per_clip": model.linear_probes["mood"].state_macs[4] / 200,
        "tied_with": standing.tied_with,
        "choice": None,
    }
    assert [(row["model"], row["choice"]["state"]) for row in rows if row["choice"]] == [
        (run.choice["mood"].model, run.choice["mood"].state)
    ]
    metrics = [*ranked.tasks["mood"].metrics, "params", "upstream_macs", "score"]
    assert sorted((row["model"], row["metric"]) for row in rows) == sorted(
        (model.name, metric) for model in ranked.models for metric in metrics
    )


def test_the_paper_s_table_comes_first_with_intervals_and_says_what_bold_is(ranked):
    table = render(ranked, "latex")["tables.tex"].partition(r"\end{table}")[0]
    assert "{tab:paper}" in table
    assert "Bold marks the best value" in table
    assert re.search(
        r"large & 4/12 & \\textbf\{\d+\.\d\} \{\\scriptsize \(\S+ to \S+\)\} & 2.10", table
    )


def test_the_methods_give_the_folds_the_probe_and_the_intervals_unit(ranked):
    def methods(results):
        return render(results, "latex")["methods.tex"]

    for statement in (
        "we used our own dataset",
        "5 folds had 118 to 122 training utterances, and 38 to 42 dev and 40 test utterances",
        "pool all 200",
        "The 10 speakers were kept apart.",
        "The probe was linear discriminant analysis",
        "the state with the least loss on its dev part",
        "averaged over each task's test utterances",
        "jackknife over the tested speakers,",
    ):
        assert statement in methods(ranked)
    assert not re.search("LibriSpeech|  ", methods(ranked))
    clips = ranked.tasks["mood"].groups
    by_file = with_task(ranked, groups={clip: clip[:-1] for clip in clips})
    assert "over the tested groups of utterances," in methods(by_file)
    alone = with_task(ranked, groups={clip: clip for clip in clips}, speakers={})
    assert "over the tested utterances," in methods(alone)
    assert "40 test trials" in methods(with_task(ranked, kind="verification"))


@pytest.mark.parametrize(("unit", "shown"), [(1e-7, "0.000000150"), (1, "1.50"), (1e5, "150000")])
def test_an_error_in_the_labels_own_unit_keeps_its_digits_at_any_size(ranked, unit, shown):
    def regressed(model):
        probe, error = model.linear_probes["mood"], unit * (4 if model.zero_point else 1.5)
        outputs = [
            Output(id=each.id, values={"truth": n * unit, "prediction": n * unit + error})
            for n, each in enumerate(probe.outputs)
        ]
        states = [
            changed(each, shares=[(error + abs(state - 4) * unit) ** 2] * 200)
            for state, each in enumerate(probe.states)
        ]
        featureless = [(50 * unit) ** 2] * 200
        probe = changed(probe, outputs=outputs, states=states, featureless=featureless)
        return changed(model, linear_probes={"mood": changed(probe, dev_weights=[])})

    results = with_task(ranked, kind="regression", metrics=["rmse"], scored=["rmse"], classes={})
    results = derive(changed(results, models=list(map(regressed, ranked.models))))
    assert re.search(rf"RMSE ↓.*\nlarge +4/12 +{shown} \(", terminal(results), re.S)
    (chart,) = main_charts(results)
    assert chart.y.high - chart.y.low < 20 * unit


@pytest.mark.parametrize("width", [40, 80])
def test_five_datasets_break_no_name_and_no_number(width):
    names = ["fbank", "wav2vec2-large-xlsr-53-finetuned (depth 12)", "whisper-large-v3 (depth 2)"]
    results = own_data_results(names, [f"dataset-number-{n}" for n in range(5)])
    results = with_model(results, 1, remarks=["A setting was assumed."])
    shown = terminal(results, width)
    for name in names[1:]:
        assert shown.count(name) == shown.count(name[:8]) > 5
    assert f"{results.models[1].cost.superb_macs:,}" in shown.split()
    assert width < 80 or max(map(len, shown.splitlines())) <= width
