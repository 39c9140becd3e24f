"""Lets short utterances share their large products, so that a weight is read once for all of them.

Each still has a pass of its own through the model, in a thread. The threads take turns: one runs
until it needs such a product, and the product is done when all of them wait.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread, current_thread
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from harness.worker.extract.products import is_large, product

T = TypeVar("T")

# A library's order of summing depends on a product's size. With one size, no row's bits depend on
# the other rows. This many make good use of a weight, and fill any kernel's tiles evenly.
ROWS = 288
# With more frames than this, an utterance does as well alone.
SHORT = ROWS // 3


class _Question(NamedTuple):
    rows: Tensor
    weight: Tensor


class _Pass(Thread, Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(daemon=True)
        self._work, self._threads = work, torch.get_num_threads()
        # None when it has ended.
        self.questions: SimpleQueue[_Question | None] = SimpleQueue()
        self.answers: SimpleQueue[Tensor] = SimpleQueue()
        self.outcome: Future[T] = Future()

    def run(self) -> None:
        torch.set_num_threads(self._threads)  # OpenMP keeps this for each thread.
        try:
            self.outcome.set_result(self._work())
        except BaseException as error:
            self.outcome.set_exception(error)
        self.questions.put(None)


def groups(frames: Mapping[int, int]) -> Iterator[list[int]]:
    """The short utterances' indices, in groups that fill a product about once."""
    group: list[int] = []
    for index in sorted(frames, key=frames.__getitem__, reverse=True):
        if group and sum(frames[each] for each in group) + frames[index] > ROWS:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def interleaved(works: Sequence[Callable[[], T]]) -> list[T]:
    passes = [_Pass(work) for work in works]
    waiting: dict[_Pass[T], _Question] = {}

    def await_turn_of(running: _Pass[T]) -> None:
        if question := running.questions.get():
            waiting[running] = question

    for each in passes:
        each.start()
        await_turn_of(each)
    while waiting:
        weight = next(iter(waiting.values())).weight
        sharing = [each for each, question in waiting.items() if question.weight is weight]
        answers = _products([waiting.pop(each).rows for each in sharing], weight)
        for each, answer in zip(sharing, answers, strict=True):
            each.answers.put(answer)
            await_turn_of(each)
    return [each.outcome.result() for each in passes]


def shared_product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `product`, which it is outside `interleaved`."""
    running = current_thread()
    if not (isinstance(running, _Pass) and is_large(weight) and x.numel() <= SHORT * x.shape[-1]):
        return product(x, weight, bias)
    running.questions.put(_Question(x.flatten(0, -2), weight))
    answer = running.answers.get().view(*x.shape[:-1], -1)
    # Into memory of its own, whose alignment does not depend on the other rows.
    return answer.clone() if bias is None else answer + bias


@torch.inference_mode()
def _products(parts: list[Tensor], weight: Tensor) -> Sequence[Tensor]:
    filler = parts[0].new_zeros(-sum(map(len, parts)) % ROWS, weight.shape[1])
    blocks = [product(block, weight) for block in torch.cat([*parts, filler]).split(ROWS)]
    answers = torch.cat(blocks) if blocks[1:] else blocks[0]
    return answers.split_with_sizes([len(part) for part in (*parts, filler)])[:-1]
