"""Collects an adapter's source: its file, and all that it imports from its own folder.

A job runs a copy of these files, and a run folder holds no others.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from harness.basics.paths import is_hidden
from harness.errors import InputError

MAX_BYTES = 100_000_000

# Calls that take a checkpoint for its contents alone.
_LOADERS = re.compile(r"(torch|torch\.jit|np)\.load|(.*\.)?(load_file|safe_open|from_pretrained)")


def adapter_files(adapter: Path, extras: list[Path]) -> dict[str, bytes]:
    """Contents by path inside the adapter's folder."""
    root = adapter.parent
    pending = [adapter, *(file for extra in extras for file in _files_under(extra, root))]
    found: dict[str, bytes] = {}
    size = 0
    while pending:
        file = pending.pop()
        name = file.relative_to(root).as_posix()
        if name in found:
            continue
        size += file.stat().st_size
        if size > MAX_BYTES:
            raise InputError(
                f"With {file}, the adapter's files pass the limit of {MAX_BYTES // 10**6} MB.",
                "Pass weights as `checkpoint`, not under `files`.",
            )
        found[name] = file.read_bytes()
        if file.suffix.lower() == ".py":
            pending += _local_imports(file, found[name], root)
    return found


def strings_in(sources: list[bytes], options: object) -> set[str]:
    """Every literal string in the code and the options, since any of them may name a file."""
    trees = map(ast.parse, [*sources, repr(options).encode()])
    constants = (n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant))
    return {each for each in constants if isinstance(each, str)}


def may_use_checkpoint_name(sources: list[bytes]) -> bool:
    """False only if `checkpoint` goes straight to a loader, or is tested for being there."""
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    uses: set[ast.expr] = {n for n in nodes if isinstance(n, ast.Name) and n.id == "checkpoint"}
    for node in nodes:
        match node:
            case ast.Compare(left, [ast.Is() | ast.IsNot()]) | ast.If(left) | ast.IfExp(left):
                uses.discard(left)
            case ast.Call(function, [first, *_]) if _LOADERS.fullmatch(ast.unparse(function)):
                uses.discard(first)
    return bool(uses) or not any(isinstance(n, ast.arg) and n.arg == "checkpoint" for n in nodes)


def _files_under(extra: Path, root: Path) -> list[Path]:
    if not extra.is_relative_to(root):
        raise InputError(f"{extra} lies outside the adapter's folder.", f"Link it into {root}.")
    if extra.is_file():
        return [extra]
    return [
        file
        for file in extra.rglob("*")
        if file.is_file() and not is_hidden(file.relative_to(extra))
    ]


def _local_imports(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{file}:{error.lineno}: {error.msg}.", "Correct the Python.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[: node.level][-1] if node.level else root
            package = node.module.split(".") if node.module else []
            if start.is_relative_to(root):
                for alias in node.names:
                    yield from _module_files(start, [*package, alias.name])


def _module_files(folder: Path, dotted_name: list[str]) -> Iterator[Path]:
    for part in dotted_name:
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part
