"""What one pass did, as the two modes report it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage, nn

from harness.worker.cost.arithmetic import Arithmetic
from harness.worker.cost.deepspeed_count import DeepSpeedCount
from harness.worker.cost.operators import strided
from harness.worker.cost.origins import Content, Origins

# So many single numbers may steer a pass, as in early exit. More are taken for data.
_STEERING_NUMBERS = 64


class Ledger:
    def __init__(
        self, model: nn.Module, arithmetic: Arithmetic, origins: Origins, deepspeed: DeepSpeedCount
    ) -> None:
        self.arithmetic = arithmetic
        self.origins = origins
        self._deepspeed = deepspeed
        # The modules that have been entered and not yet left.
        self.running = [model]
        # By the operators' formulas.
        self.macs: Counter[nn.Module] = Counter()
        # Those of layers that were not run again. Both counts agreed on them the first time.
        self.repeated: list[Mapping[nn.Module, int]] = []
        self.attention_extra = 0
        self.recurrent_operations_2022: dict[nn.Module, list[int]] = {}
        # The work that the count leaves out, once for each time.
        self.uncounted: list[str] = []
        # How often the pass has read values or hidden work, which no shape foretells.
        self.surprises = 0
        self.total = 0
        self._dates: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()
        self._in_call = False
        self._numbers_read = 0
        self._first_read: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()

    def charge(self, macs: int) -> None:
        """An operator's MACs. Outside a call with a formula, DeepSpeed can only be told them."""
        self.macs[self.running[-1]] += macs
        self.total += macs
        if not self._in_call:
            self._deepspeed.add(macs)

    def repeat(self, macs: Mapping[nn.Module, int], attention_extra: int) -> None:
        self.repeated.append(macs)
        self.total += sum(macs.values())
        self.attention_extra += attention_extra

    def expect(self, features: Tensor, after: int) -> None:
        """An output of the layer that is about to be repeated, and the MACs that it waits for."""
        self._dates[features.untyped_storage()] = self.total + after
        self.origins.hear([features], Content.FEATURES)

    def date(self, outputs: list[Tensor], inputs: list[Tensor], *, product: bool) -> None:
        """What a free operator gives is as old as its inputs, however late it is run."""
        if date := self.total if product else max(self.dates(inputs), default=0):
            for tensor in strided(outputs):
                self._dates[tensor.untyped_storage()] = date

    def dates(self, tensors: list[Tensor]) -> list[int]:
        """The MACs that had been done when each tensor's values could be had."""
        return [self._dates.get(each.untyped_storage(), 0) for each in strided(tensors)]

    @contextmanager
    def call(self, formula: Callable[[], int]) -> Iterator[None]:
        """DeepSpeed gets the call's own formula, unless the operators' count has a gap."""
        module, gaps = self.running[-1], len(self.uncounted)
        before, self._in_call = self.macs[module], True
        try:
            yield
        finally:
            self._in_call = False
        self._deepspeed.add(
            formula() if len(self.uncounted) == gaps else self.macs[module] - before
        )

    def note_uncounted(self, work: str | None) -> None:
        if work:
            self.uncounted.append(work)
            self.surprises += 1

    def export(self, tensors: list[Tensor], how: str) -> None:
        """These tensors' values leave torch. Lengths and positions may, at no cost."""
        self.arithmetic.read(tensors, how)
        self.surprises += 1
        for tensor in tensors:
            if tensor.numel() == 1:
                self.export_number(tensor, how)
            elif tensor.is_floating_point() or self.origins.is_audio(tensor):
                self.note_uncounted(f"{how} (work outside torch)")

    def export_number(self, number: Tensor, how: str) -> None:
        if number.dtype is torch.bool or not self.origins.is_audio(number):
            return
        self._numbers_read += 1
        place = int(number.storage_offset())
        first = self._first_read.setdefault(number.untyped_storage(), place)
        walking = first != place and (number.is_floating_point() or number.is_complex())
        if walking or self._numbers_read > _STEERING_NUMBERS:
            self.note_uncounted(f"{how} (work outside torch)")
