import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.contract.probes import Example
from harness.errors import InputError
from harness.suites.four_corpora import sample_rows
from harness.suites.recipe import bundled_suites, load_suite
from harness.suites.splits import draw, few_shot
from tests.corpora.layouts import small_quick, write_text


def test_minisuperb_has_the_released_schedules():
    schedules = dict(load_suite("minisuperb").recipe.training)
    assert {
        task: (s.updates, s.batch_size, s.accumulation, s.evaluate_every, s.learning_rate)
        for task, s in schedules.items()
    } == {
        "asr": (20_000, 16, 1, 20_000, 1e-4),
        "sid": (20_000, 8, 4, 2_000, 1e-3),
        "se": (10_000, 8, 1, 1_000, 1e-3),
        "ss": (15_000, 8, 1, 1_500, 1e-3),
    }


@pytest.mark.parametrize("name", sorted(set(bundled_suites()) - {"linear"}))
def test_a_sweep_always_tries_the_default_rate(name):
    for _, schedule in load_suite(name).recipe.training:
        assert schedule.learning_rate in schedule.training(sweep=True).learning_rates


def test_an_extension_changes_only_what_it_names_and_loses_the_bundled_name(tmp_path):
    text = "\ufeffExtends: minisuperb\r\n\r\ntraining: {sid: {learning_rate: 1e-2}}\r\n"
    suite = load_suite(str(write_text(tmp_path / "mine.yaml", text)))
    expected = load_suite("minisuperb").recipe.model_dump()
    expected["training"]["sid"]["learning_rate"] = 0.01
    assert suite.recipe.model_dump() == expected
    assert suite.name == "modified-minisuperb"


def test_the_resolved_text_loads_as_the_same_suite(tmp_path):
    for suite in map(load_suite, [*bundled_suites(), str(small_quick(tmp_path))]):
        again = load_suite(str(write_text(tmp_path / "suite.yaml", suite.text)))
        assert (again.name, again.recipe.model_dump()) == (suite.name, suite.recipe.model_dump())
        assert "extends" not in suite.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: quik", "Did you mean 'quick'"),
        ("extends: quick\ntraining:\n  asr: {update: 5}", r"yaml:3: .*Did you mean 'updates'"),
        ("extends: quick\ntraining:\n  asr: {updates: 0}", r"yaml:3: .*greater than 0"),
        ("extends: minisuperb\nfour_corpora: {se: {dev: {of: 9}}}", "cannot take 300 of 9"),
        ("extends: quick\nname: my <suite>", "yaml:2: .*protocol ids"),
        ("name: mine", "is missing"),
    ],
)
def test_a_wrong_recipe_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_suite(str(write_text(tmp_path / "mine.yaml", text)))


def test_an_unknown_suite_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'minisuperb'"):
        load_suite("mini-superb")


def test_speakers_are_sampled_as_in_the_example_in_pandas_manual():
    rows = ["falcon", "dog", "spider", "fish"]
    assert sample_rows(rows, 3, seed=1) == ["fish", "spider", "falcon"]


@given(
    st.sets(st.integers().map(str), min_size=1),
    st.integers(0, 99),
    st.integers(0, 99),
    st.randoms(),
)
def test_a_draw_ignores_the_listing_order_and_nests_in_a_larger_one(ids, count, seed, rng):
    drawn = draw(ids, count, seed)
    assert len(set(drawn)) == min(count, len(ids))
    assert draw(rng.sample(sorted(ids), len(ids)), count, seed) == drawn
    assert set(drawn) <= set(draw(ids, count + 1, seed))


@given(st.lists(st.sampled_from("abcde"), min_size=1), st.floats(0.001, 1))
def test_few_shot_keeps_every_label_and_about_the_share(labels, fraction):
    train = [Example(id=str(number), label=label) for number, label in enumerate(labels)]
    kept = [example.label for example in few_shot(train, fraction, 1, by_label=True)]
    for label in labels:
        assert kept.count(label) >= 1
        assert abs(kept.count(label) - fraction * labels.count(label)) < 1
