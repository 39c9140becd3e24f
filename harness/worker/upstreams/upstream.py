"""A frozen model that maps a waveform to its hidden states, whichever library it comes from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import get_ident
from typing import Any, Self, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.contract.audio import SAMPLE_RATE
from harness.contract.model import Loading
from harness.errors import InputError

# An nn.Module of a class that has no type information.
LibraryModel: TypeAlias = Any
# Runs the model on the front end's output.
StateReader: TypeAlias = Callable[[LibraryModel, Tensor], object]

_EXPECTED = "It must return a list of hidden states, each a float tensor [1, frames, width]."


class Upstream(nn.Module):
    def __init__(
        self,
        model: nn.Module,
        read_states: StateReader,
        *,
        normalize: bool | None,
        has_weights: bool,
        front_end: nn.Module | None = None,
        epsilon: float = 1e-5,
        loading: Loading | None = None,
        is_from_library: bool = False,
    ) -> None:
        """`normalize` is None if nothing says, which is no obstacle to counting."""
        super().__init__()
        self.front_end = front_end
        self.model = model
        self.normalize = bool(normalize)
        self.knows_normalisation = normalize is not None
        self.has_weights = has_weights
        self.loading = loading or Loading()
        # Such code is known to keep nothing of a pass on the model. A user's may.
        self.is_from_library = is_from_library
        self._epsilon = epsilon
        self._read_states = read_states
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """There is only eval mode, even for a module whose own `train` ignores the request."""
        super().train(False)
        for module in self.modules():
            module.training = False
        return self

    def forward(self, waveform: Tensor) -> list[Tensor]:
        """[1, samples] to a list of [1, frames, width]."""
        if self.normalize:
            waveform = F.layer_norm(waveform, waveform.shape[-1:], eps=self._epsilon)
        features = waveform if self.front_end is None else self.front_end(waveform)
        return _checked(self._read_states(self.model, features))


def _checked(states: object) -> list[Tensor]:
    if not isinstance(states, list | tuple) or not states:
        found = "no states" if isinstance(states, list | tuple) else f"a {type(states).__name__}"
        raise InputError(f"The model returned {found}.", _EXPECTED)
    for index, state in enumerate(states):
        if not isinstance(state, Tensor):
            raise InputError(f"The model's state {index} is a {type(state).__name__}.", _EXPECTED)
        if state.ndim != 3 or len(state) != 1 or not state.is_floating_point():
            raise InputError(
                f"The model's state {index} is {state.dtype} {list(state.shape)}.", _EXPECTED
            )
    for axis, what in ((2, "widths"), (1, "frame counts")):
        sizes = [state.shape[axis] for state in states]
        if any(size != sizes[0] for size in sizes):
            raise InputError(
                f"The model's states have different {what}: {sizes}.",
                "The probes take a weighted sum of the states, so have an adapter return only "
                "states of one shape.",
            )
    return list(states)


def noise(samples: int = SAMPLE_RATE) -> Tensor:
    """The same waveform every time, at about the level of speech."""
    return 0.1 * torch.randn(1, samples, generator=torch.Generator().manual_seed(0))


def is_explained(error: Exception) -> bool:
    """Whether the error is the harness's own, or a lack of memory, which the worker explains."""
    return (
        type(error).__module__.startswith("harness.")
        or isinstance(error, MemoryError | torch.OutOfMemoryError)
        or "can't allocate memory" in str(error)
    )


def keep_first(blocks: nn.ModuleList, depth: int) -> None:
    """Cut the stack in place, so that every reference to it follows."""
    if depth > len(blocks):
        raise InputError(
            f"The depth {depth} is past the model's {len(blocks)} blocks.",
            f"Choose one from 1 to {len(blocks)}.",
        )
    vars(blocks)["is_cut"] = depth < len(blocks)
    del blocks[depth:]


def tap_encoder(
    encoder: LibraryModel, *, time_first: bool = False
) -> AbstractContextManager[list[Tensor]]:
    return tap_blocks(encoder.layers, encoder, time_first=time_first)


@contextmanager
def tap_blocks(
    blocks: nn.ModuleList, end: nn.Module, *, time_first: bool = False
) -> Iterator[list[Tensor]]:
    """Collect the input of each block, and then the output of `end`.

    The libraries' own lists of hidden states disagree on the first state and on the final norm.
    A cut stack ends on its last block's output, which is what the whole model has in that place.
    """
    states: list[Tensor] = []
    caller = get_ident()  # Other threads may be passing through the same blocks.
    if getattr(blocks, "is_cut", False):
        end = blocks[-1]

    def keep_input(_block: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if get_ident() == caller:
            states.append(inputs[0].transpose(0, 1) if time_first else inputs[0])

    def keep_output(_end: nn.Module, _inputs: object, output: Tensor | tuple[Tensor]) -> None:
        if get_ident() == caller:
            state = output if isinstance(output, Tensor) else output[0]
            states.append(state.transpose(0, 1) if time_first and end is blocks[-1] else state)

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(keep_input))
        hooks.enter_context(end.register_forward_hook(keep_output))
        yield states
