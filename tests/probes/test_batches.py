from hypothesis import given
from hypothesis import strategies as st

from harness.contract.probes import Training
from harness.worker.probes.batches import BatchOrder, length_sorted_batches


def training(batch_size, accumulation=1):
    sizes = {"batch_size": batch_size, "accumulation": accumulation}
    return Training(updates=1, evaluate_every=1, learning_rates=[1], **sizes)


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 3), st.integers(0, 2**32))
def test_every_epoch_sees_each_utterance_once(utterances, size, accumulation, seed):
    schedule = BatchOrder(utterances, training(size, accumulation), seed)
    seen = [i for update in range(80) for batch in schedule.batches(update) for i in batch]
    assert sorted(seen[:utterances]) == sorted(seen[utterances : 2 * utterances])
    assert sorted(seen[:utterances]) == list(range(utterances))


def test_an_updates_batch_depends_on_its_seed_and_epoch_but_not_on_what_was_drawn_before():
    schedule = BatchOrder(20, training(10), seed=1)
    drawn = [schedule.batches(update) for update in range(6)]
    assert BatchOrder(20, training(10), seed=1).batches(5) == drawn[5]
    assert drawn[0] != drawn[2]
    assert BatchOrder(20, training(10), seed=2).batches(0) != drawn[0]


def test_asr_batches_are_halved_but_for_the_remainder():
    def sizes(utterances):
        return [len(batch) for batch in length_sorted_batches(range(utterances), 16)]

    assert sizes(2763) == [16] * 172 + [11]
    assert sizes(32 + 31) == [16, 16, 31]
    assert sizes(32 + 1) == [16, 16]
    assert sizes(1) == [1]


def test_asr_batches_stay_together_while_their_order_changes():
    fixed = length_sorted_batches([5, 1, 8, 3, 7, 2, 6, 4], 2)
    assert fixed == [[2, 4], [6, 0], [7, 3], [5, 1]]
    schedule = BatchOrder(8, training(2, accumulation=4), 0, fixed)
    epochs = [schedule.batches(update) for update in range(4)]
    assert all(sorted(epoch) == sorted(fixed) for epoch in epochs)
    assert any(epoch != epochs[0] for epoch in epochs)
