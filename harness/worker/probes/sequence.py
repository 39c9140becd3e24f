"""One trial of a featurizer and a recurrent head."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from harness.contract.cores import usable_cores
from harness.contract.probes import Example, Output
from harness.worker.fitting.threads import parallel_map, thread_pool
from harness.worker.heads.featurizer import Featurizer
from harness.worker.heads.modules import Dropout
from harness.worker.probes.batches import BatchOrder, Stream, generator
from harness.worker.probes.sequence_task import SequenceTask, Transform
from harness.worker.probes.trainable import Advance, Learners, seeded

_CORES_PER_TRIAL = 2

# Padding changes no utterance's output, so evaluation need not take them one at a time.
_EVALUATION_BATCH = 8
_MOST_EVALUATION_THREADS = 8


@dataclass(frozen=True)
class _Item:
    states: Tensor
    transform: Transform
    target: Tensor


@dataclass(frozen=True)
class _Shard:
    """The part of a batch that one thread takes through the forward and backward passes."""

    items: list[_Item]
    loss_scale: float
    dropout_seed: int


def sequence_learners(task: SequenceTask) -> Learners:
    return Learners(partial(SequenceProbe, task), _CORES_PER_TRIAL)


class SequenceProbe:
    def __init__(self, task: SequenceTask, seed: int) -> None:
        job = task.job
        self._task = task
        self._seed = seed
        self._on_cpu = job.device == "cpu"
        self._order = BatchOrder(len(job.train), job.training, seed, task.fixed_batches())
        self.featurizer = Featurizer(task.stored.layers).to(job.device)
        self.head = seeded(seed, task.head).to(job.device)
        self._parameters = [*self.featurizer.parameters(), *self.head.parameters()]

    def backward(self, updates: range) -> Generator[float]:
        threads = min(_CORES_PER_TRIAL, usable_cores()) if self._on_cpu else 1
        with thread_pool(1) as reader, thread_pool(threads) as pool:
            coming = None
            for update in updates:
                shards = (coming or reader.submit(self._read, update)).result()
                coming = reader.submit(self._read, update + 1) if update + 1 in updates else None
                losses, parts = zip(*pool.map(self._gradient, shards), strict=True)
                for parameter, first, *rest in zip(self._parameters, *parts, strict=True):
                    # Always a copy, since autograd may return one tensor for both LSTM biases.
                    parameter.grad = sum(rest, first) if rest else first.clone()
                yield sum(losses)

    def evaluate(self, examples: list[Example], advance: Advance, *, dev: bool) -> list[Output]:
        task = self._task

        def output(example: Example, predicted: Tensor) -> Output:
            found = task.output(example, predicted, dev=dev)
            loss = {"loss": task.loss(predicted, task.target(example)).item()} if dev else {}
            return found.model_copy(update={"values": found.values | loss})

        @torch.no_grad()
        def predict(batch: list[Example]) -> list[Tensor]:
            inputs = [task.transform(each)(self._mix(task.states(each))) for each in batch]
            return [each.cpu() for each in self._predict(inputs)]

        @torch.no_grad()
        def run(batch: list[Example]) -> list[Output]:
            # Scoring takes every core. One thread runs a GPU, where each would keep a workspace.
            predictions = predict(batch) if self._on_cpu else gpu.submit(predict, batch).result()
            outputs = list(map(output, batch, predictions))
            advance(len(batch))
            return outputs

        order = sorted(examples, key=task.stored.frames, reverse=True)
        starts = range(0, len(order), _EVALUATION_BATCH)
        batches = [order[start : start + _EVALUATION_BATCH] for start in starts]
        threads = min(_MOST_EVALUATION_THREADS, usable_cores()) if self._on_cpu else usable_cores()
        with thread_pool(1) as gpu:
            found = {each.id: each for part in parallel_map(run, batches, threads) for each in part}
        return [found[example.id] for example in examples]

    def _read(self, update: int) -> list[_Shard]:
        task, shards = self._task, []
        augmentation = generator(self._seed, Stream.AUGMENTATION, update)
        dropout = generator(self._seed, Stream.DROPOUT, update)
        batches = self._order.batches(update)
        for batch in batches:
            examples = [task.job.train[index] for index in batch]
            transforms = task.training_transforms(examples, augmentation)
            items = list(map(self._read_item, examples, transforms))
            scale = 1 / (len(batch) * len(batches))
            for part in _halves(items) if self._on_cpu else [items]:
                shards.append(_Shard(part, scale, int(dropout.integers(2**63))))
        return shards

    def _read_item(self, example: Example, transform: Transform) -> _Item:
        states = self._task.states(example)
        states = states if self._on_cpu else states.pin_memory()
        return _Item(states, transform, self._task.target(example))

    def _gradient(self, shard: _Shard) -> tuple[float, list[Tensor]]:
        inputs = [item.transform(self._mix(item.states)) for item in shard.items]
        random = torch.Generator(self._task.job.device).manual_seed(shard.dropout_seed)
        pairs = zip(self._predict(inputs, partial(_drop, random)), shard.items, strict=True)
        losses = [self._task.loss(predicted, item.target) for predicted, item in pairs]
        loss = torch.stack(losses).sum() * shard.loss_scale
        gradients = torch.autograd.grad(loss, self._parameters)
        return loss.item(), [each.contiguous() for each in gradients]

    def _mix(self, states: Tensor) -> Tensor:
        mixed: Tensor = self.featurizer(states.to(self._task.job.device, non_blocking=True))
        return mixed

    def _predict(self, inputs: list[Tensor], drop: Dropout | None = None) -> list[Tensor]:
        lengths = [len(each) for each in inputs]
        padded = self.head(pad_sequence(inputs), torch.tensor(lengths), drop)
        return [each[:length] for each, length in zip(padded.unbind(1), lengths, strict=True)]


def _drop(random: torch.Generator, values: Tensor, rate: float) -> Tensor:
    kept = torch.empty_like(values).bernoulli_(1 - rate, generator=random)
    return values * kept.div_(1 - rate)


def _halves(items: list[_Item]) -> list[list[_Item]]:
    """The long utterances and the short ones, cut so that both take about as long."""
    if len(items) == 1:
        return [items]
    items = sorted(items, key=lambda item: -item.states.shape[1])

    def work(part: list[_Item]) -> int:
        # All are padded to the first. Reading the weights at each frame costs about one more.
        return part[0].states.shape[1] * (len(part) + 1)

    cut = min(range(1, len(items)), key=lambda cut: max(work(items[:cut]), work(items[cut:])))
    return [items[:cut], items[cut:]]
