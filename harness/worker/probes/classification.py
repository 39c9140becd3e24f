"""Classification, such as speaker identification: a class from an utterance's time average."""

from collections.abc import Generator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from harness.contract.probes import Example, Output, ProbeJob
from harness.worker.fitting.confidence import confidence
from harness.worker.fitting.stored import Stored
from harness.worker.heads.featurizer import Featurizer, normalise
from harness.worker.heads.modules import SidHead
from harness.worker.probes.batches import BatchOrder
from harness.worker.probes.trainable import Advance, Learners, seeded

_EVALUATION_BATCH = 256


def learners(job: ProbeJob) -> Learners:
    return Learners(partial(Classifier, job, Stored(job)))


class Classifier:
    def __init__(self, job: ProbeJob, stored: Stored, seed: int) -> None:
        self._job = job
        self._stored = stored
        self._names = sorted({each.label or "" for each in (*job.train, *job.dev, *job.test)})
        self._classes = {name: index for index, name in enumerate(self._names)}
        self._order = BatchOrder(len(job.train), job.training, seed)
        self.featurizer = Featurizer(stored.layers).to(job.device)
        build = partial(SidHead, stored.width, len(self._names))
        self.head: nn.Module = seeded(seed, build).to(job.device)

    def backward(self, updates: range) -> Generator[float]:
        for update in updates:
            # Accumulated batches become one, in which each keeps its share of the loss.
            batches = self._order.batches(update)
            shares = [1 / (len(batch) * len(batches)) for batch in batches for _ in batch]
            _, losses = self._forward([self._job.train[i] for batch in batches for i in batch])
            loss = losses.dot(losses.new_tensor(shares))
            self.featurizer.zero_grad()
            self.head.zero_grad()
            torch.autograd.backward(loss)
            yield loss.item()

    @torch.no_grad()
    def evaluate(self, examples: list[Example], advance: Advance, *, dev: bool) -> list[Output]:
        outputs = []
        for start in range(0, len(examples), _EVALUATION_BATCH):
            batch = examples[start : start + _EVALUATION_BATCH]
            logits, losses = self._forward(batch)
            guesses = [self._names[index] for index in logits.argmax(1).tolist()]
            for each, guess, own, loss in zip(
                batch, guesses, logits.cpu(), losses.tolist(), strict=True
            ):
                values = {"loss": loss} if dev else {"confidence": confidence(own)}
                outputs.append(
                    Output(id=each.id, reference=each.label, hypothesis=guess, values=values)
                )
            advance(len(batch))
        return outputs

    def _forward(self, batch: list[Example]) -> tuple[Tensor, Tensor]:
        """Each utterance's logits and loss."""
        positions = torch.tensor([self._stored.position(each) for each in batch])
        pooled = self._stored.pooled.index_select(0, positions).to(self._job.device)
        logits = self.head(self.featurizer(normalise(pooled.transpose(0, 1)))[None])
        labels = torch.tensor([self._classes[each.label or ""] for each in batch])
        return logits, F.cross_entropy(logits, labels.to(logits.device), reduction="none")
