"""What an adapter's source shows of the files that it will ask for.

This only saves the user from listing them. The worker's watch is what leaves none unnoticed.
"""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.contract.model import Lookup
from harness.errors import InputError

# Calls that take a checkpoint for its contents alone.
_LOADERS = re.compile(r"(torch|torch\.jit|np)\.load|(.*\.)?(load_file|safe_open|from_pretrained)")
_TO_A_NEIGHBOUR = {"parent", "parents", "with_name", "with_suffix", "dirname", "splitext"}
# Their libraries open them in C, where the watch does not reach.
_UNWATCHED = (".onnx", ".ort", ".h5", ".hdf5", ".gguf", ".tflite", ".pb", ".model")


class AdapterSource:
    def __init__(self, files: Mapping[str, bytes], options: object) -> None:
        trees = [ast.parse(text) for name, text in files.items() if name.lower().endswith(".py")]
        self._nodes = [node for tree in trees for node in ast.walk(tree)]
        constants = [node.value for node in self._nodes if isinstance(node, ast.Constant)]
        self._strings = set(_strings_in([constants, options]))

    def may_use_checkpoint_name(self) -> bool:
        """False only if `checkpoint` goes straight to a loader, or is tested for being there."""
        harmless: set[ast.expr] = set()
        for node in self._nodes:
            match node:
                case ast.Compare(left, [ast.Is() | ast.IsNot()]) | ast.If(left) | ast.IfExp(left):
                    harmless.add(left)
                case ast.Call(function, [first, *_]) if _LOADERS.fullmatch(ast.unparse(function)):
                    harmless.add(first)
        uses = {n for n in self._nodes if isinstance(n, ast.Name) and n.id == "checkpoint"}
        is_named = any(isinstance(n, ast.arg) and n.arg == "checkpoint" for n in self._nodes)
        return not (is_named and uses <= harmless)

    def neighbours_of(self, checkpoint: Path) -> list[str]:
        """The files beside the checkpoint that the source or the options name."""
        attributes = (node for node in self._nodes if isinstance(node, ast.Attribute))
        looks_near = any(each.attr in _TO_A_NEIGHBOUR and not _is_own(each) for each in attributes)
        if not (looks_near and self.may_use_checkpoint_name()):
            return []
        names = {text.lstrip("/") for text in self._strings if ".." not in text}
        names |= {stem + name for name in names for stem in (checkpoint.stem, checkpoint.name)}
        return sorted(
            os.path.normpath(name)
            for name in names - {checkpoint.name}
            if os.path.isfile(checkpoint.parent / name)  # noqa: PTH113 (it takes any text)
        )

    def require_no_unwatched_file(self) -> None:
        for text in self._strings:
            if text.startswith("/") and text.endswith(_UNWATCHED) and os.path.isfile(text):  # noqa: PTH113
                raise InputError(
                    f"The adapter names {text}, which is not among its inputs.",
                    Lookup(start="root", path=text).remedy,
                )


def _is_own(path: ast.Attribute) -> bool:
    return "__file__" in ast.unparse(path)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
