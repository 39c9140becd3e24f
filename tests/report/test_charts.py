from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.report.charts.axis import cost_axis, linear_axis, short
from harness.report.charts.labels import LINE_HEIGHT, LONGEST, clip, spread
from harness.report.charts.plot import pareto_front
from harness.report.charts.rows import shares


def check_axis(axis, values):
    assert all(0 <= axis.place(value) <= 100 for value in [*values, *axis.ticks])
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6


@given(st.lists(st.floats(-1e15, 1e15) | st.floats(-3, 3), min_size=1, max_size=4))
def test_a_linear_axis_holds_its_values_and_has_a_few_distinct_ticks(values):
    check_axis(linear_axis("", values), values)


@given(st.lists(st.integers(0, 10**16), min_size=1, max_size=4))
def test_a_cost_axis_holds_any_costs_zero_included(values):
    check_axis(cost_axis("", values), values)


def test_costs_far_apart_get_a_log_axis_that_says_so():
    axis = cost_axis("MACs", [479_126_160, 4_316_018_327_552])
    assert axis.title == "MACs, log scale"
    assert list(axis.ticks.values()) == ["1 G", "10 G", "100 G", "1 T"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (1_665_522_780_160, "1.67 T"),
        (999_900_000, "1 G"),
        (20_000, "20 k"),
        (-2.5, "-2.5"),
    ],
)
def test_numbers_are_shortened_with_a_prefix(value, text):
    assert short(value) == text


@given(st.lists(st.floats(0, 300), min_size=1, max_size=19))
def test_labels_keep_apart_in_order_and_inside(wanted):
    placed = spread(wanted, 300)
    assert all(0 <= height <= 300 for height in placed)
    assert all(b - a > LINE_HEIGHT - 0.2 for a, b in pairwise(sorted(placed)))
    for i, j in combinations(range(len(wanted)), 2):
        assert (wanted[i] <= wanted[j]) == (placed[i] < placed[j])


def test_labels_move_only_as_far_as_they_must():
    assert spread([100, 100, 200], 300) == [92, 108, 200]


def test_a_clipped_name_keeps_the_end_that_tells_checkpoints_apart():
    clipped = clip("my-very-long-experiment-name/checkpoint_400000")
    assert len(clipped) == LONGEST
    assert clipped.endswith("_400000")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))), st.sampled_from([1, -1]))
def test_the_pareto_front_is_the_points_that_nothing_dominates(points, sign):
    def dominated(p):
        return any(q != p and q[0] <= p[0] and sign * q[1] >= sign * p[1] for q in points)

    expected = sorted({point for point in points if not dominated(point)})
    assert pareto_front(points, higher_is_better=sign > 0) == expected


def test_small_shares_are_gathered_and_none_is_lost():
    parts = {"a": 2, "b": 10, "c": 50, "d": 20, "e": 9, "f": 3, "g": 6, "unused": 0}
    shown = {bar.label: bar.value for bar in shares("model", parts).bars}
    assert shown == {"b": 10, "c": 50, "d": 20, "e": 9, "g": 6, "2 others": 5}
