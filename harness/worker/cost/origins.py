"""Follows where each tensor's values come from: the audio, a weight, or outside torch.

That tells which buffers serve as weights, and where work escapes the count.
"""

from collections.abc import Iterable
from enum import Enum, auto
from math import prod
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, ref

from torch import ScriptObject, Tensor, UntypedStorage, nn
from torch.utils.weak import WeakIdKeyDictionary

from harness.worker.cost.free_operators import SHAPE_ONLY, full_names
from harness.worker.cost.operators import Operator, strided
from harness.worker.cost.packed import is_packed
from harness.worker.cost.weights import Weight, as_weight, find_weights, plain_tensors, unpack


class Content(Enum):
    # The waveform, and what a fixed front end has made of it.
    AUDIO = auto()
    # The audio, once a weight has acted on it.
    FEATURES = auto()
    # Allocated, and written by no operator yet.
    UNWRITTEN = auto()


# Or the weights that the values were made from, which is none for a constant.
Origin = Content | tuple[Weight, ...]

UNSEEN = "values that no operator computed (an extension, or another thread)"
BROADCAST = "a matrix product written as a broadcast and a sum"

_ALLOCATIONS = full_names(
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided"
)
_COPIES = full_names("_to_copy clone")
_JOINS = full_names("cat stack")
_LOOKUPS = full_names("embedding index index_select")
# With beta=0 they are often given an empty tensor to add.
_ADDING = full_names("addmm baddbmm")
# Where not every input can be a weight: the others are indices and masks.
_OPERANDS = {
    **dict.fromkeys(_LOOKUPS, slice(1)),
    "aten::baddbmm": slice(1, 3),
    "aten::scaled_dot_product_attention": slice(3),
}
_PAIRINGS = full_names("mul sub")
_TERMWISE = full_names("mul pow abs neg div") | _COPIES
_SUMS = full_names("sum nansum mean norm linalg_vector_norm")


class Origins:
    def __init__(self, model: nn.Module) -> None:
        self._weights = find_weights(model)
        self._unread = {key for weight in self._weights for key in weight.keys}
        self._known = frozenset(self._unread)
        # Weights that the model uses but does not list, as those of a layer in a plain list.
        self._unlisted = WeakIdKeyDictionary()
        self._unlisted_packed: dict[int, list[Weight]] = {}
        # By storage, which views share.
        self._origins: WeakKeyDictionary[UntypedStorage, Origin] = WeakKeyDictionary()
        self._all_pairs: WeakSet[UntypedStorage] = WeakSet()
        self._strangers: list[ref[UntypedStorage]] = []
        for weight in sorted(self._weights, key=lambda each: each.size):
            self._mark(plain_tensors(weight.tensor), (weight,))

    def weights(self) -> list[Weight]:
        """As the passes so far have shown them."""
        for weight in self._weights:
            weight.used = not weight.keys <= self._unread
        unlisted = [as_weight("", "weight", each) for each in self._unlisted]
        unlisted += [each for weights in self._unlisted_packed.values() for each in weights]
        for weight in unlisted:
            weight.used = True
        return [each for each in self._weights if each.confirmed] + unlisted

    def note_use(self, values: Iterable[Any]) -> None:
        for value in values:
            if type(value) is list:
                self.note_use(value)
            elif isinstance(value, Tensor) or type(value) is ScriptObject:
                key = hash(value)
                if key in self._known:
                    self._unread.discard(key)
                elif type(value) is nn.Parameter:
                    self._unlisted[value] = None
                elif is_packed(value) and key not in self._unlisted_packed:
                    self._unlisted_packed[key] = unpack("", value)

    def hear(self, tensors: Iterable[Tensor], stage: Content = Content.AUDIO) -> None:
        self._mark(tensors, stage)

    def is_audio(self, tensor: Tensor) -> bool:
        return any(
            self._of(each) in (Content.AUDIO, Content.FEATURES) for each in strided([tensor])
        )

    def accept(self, tensors: Iterable[Tensor]) -> None:
        """Constants made from Python's numbers."""
        self._mark(tensors, ())

    def follow(self, operator: Operator, inputs: list[Tensor], outputs: list[Tensor]) -> str | None:
        """Says what kind of work the operator shows to have escaped the count, if any."""
        name = operator.name
        if name in _ALLOCATIONS or name in SHAPE_ONLY:
            self._mark(outputs, Content.UNWRITTEN if name in _ALLOCATIONS else ())
            return None
        inputs = strided(inputs)
        origins = [self._of(each) for each in inputs]
        if Content.UNWRITTEN in origins and name in _COPIES:
            self._mark(outputs, Content.UNWRITTEN)
            return None
        origin = self._combined(operator, inputs, origins)
        self._mark(outputs, origin)
        if Content.UNWRITTEN in origins and not operator.mutable and name not in _ADDING:
            if _holds_values(inputs[origins.index(Content.UNWRITTEN)]):
                return UNSEEN
        elif isinstance(origin, Content) and self._sums_all_pairs(name, inputs, outputs):
            return BROADCAST
        return None

    def finish_pass(self, outputs: list[Tensor]) -> str | None:
        """A tensor of unknown origin is a constant of the model's, unless it does not last."""
        origins = [self._of(each) for each in strided(outputs) if _holds_values(each)]
        lasting = [each for each in self._strangers if each() is not None]
        escaped = len(lasting) < len(self._strangers) or Content.UNWRITTEN in origins
        self._strangers = lasting
        return UNSEEN if escaped else None

    def _combined(self, operator: Operator, inputs: list[Tensor], origins: list[Origin]) -> Origin:
        sources = [each for each in origins if isinstance(each, tuple) and each]
        if Content.FEATURES not in origins and Content.AUDIO not in origins:
            if operator.name in _JOINS:
                return tuple(dict.fromkeys(weight for each in sources for weight in each))
            if operator.formula:  # A table of positions does not become a weight by meeting one.
                sources = [each for each in sources if each[0].confirmed] or sources
            # A weight is larger than its scales, and a parameter outranks its mask.
            return max(sources, key=lambda each: (each[0].size, each[0].confirmed), default=())
        learned = Content.FEATURES in origins or operator.name.startswith("quantized::")
        if operator.formula or operator.name in _LOOKUPS:
            places = _OPERANDS.get(operator.name, slice(None))
            for operand, origin in zip(inputs[places], origins[places], strict=True):
                if isinstance(origin, tuple):
                    _confirm(origin, operand, learned)
        learned = learned or any(each[0].confirmed for each in sources)
        return Content.FEATURES if learned else Content.AUDIO

    def _sums_all_pairs(self, name: str, inputs: list[Tensor], outputs: list[Tensor]) -> bool:
        paired = self._all_pairs and any(e.untyped_storage() in self._all_pairs for e in inputs)
        if name in _PAIRINGS and len(inputs) == 2 and _holds_values(outputs[0]):
            distinct = list(map(_distinct_values, inputs))
            paired = paired or 1 < min(distinct) <= max(distinct) < outputs[0].numel()
        if paired and name in _PAIRINGS | _TERMWISE:
            self._all_pairs.update(each.untyped_storage() for each in strided(outputs))
        return bool(paired) and name in _SUMS

    def _of(self, tensor: Tensor) -> Origin:
        storage = tensor.untyped_storage()
        origin = self._origins.get(storage)
        if origin is None:
            origin = self._origins[storage] = ()
            if _holds_values(tensor):
                self._strangers.append(ref(storage))
        return origin

    def _mark(self, tensors: Iterable[Tensor], origin: Origin) -> None:
        for tensor in strided(tensors):
            self._origins[tensor.untyped_storage()] = origin


def _confirm(weights: tuple[Weight, ...], operand: Tensor, learned: bool) -> None:
    for weight in weights:
        # A float buffer that meets the audio before any weight does is a filter bank or the like.
        fixed = not learned and "int" not in weight.type and "weight" not in weight.name
        if not weight.confirmed and not fixed:
            weight.confirm(operand if len(weights) == 1 else weight.tensor)


def _holds_values(tensor: Tensor) -> bool:
    return tensor.numel() > 1 and (tensor.is_floating_point() or tensor.is_complex())


def _distinct_values(tensor: Tensor) -> int:
    """Fewer than its elements, if it is expanded."""
    return prod(size for size, step in zip(tensor.shape, tensor.stride(), strict=True) if step)
