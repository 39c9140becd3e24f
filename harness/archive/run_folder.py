"""Writes a folder of results: whole or not at all, and never over something else."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from harness.archive.checksums import CHECKSUMS_FILE
from harness.errors import InputError
from harness.results.run import RESULTS_FILE

_DRAFT_PREFIX = ".draft-"


def check_free(out: Path, option: str = "--out") -> None:
    """Refuse a folder that holds something or cannot be made, before any work is done."""
    holds_something = out.is_dir() and any(
        not entry.name.startswith(_DRAFT_PREFIX) for entry in out.iterdir()
    )
    if holds_something or out.is_file():
        raise InputError(f"{out} already exists and is not empty.", f"Give {option} a new folder.")
    _refuse_inside_a_run(out, option)
    try:
        _new_draft(out).rmdir()
    except OSError as error:
        raise InputError(
            f"Cannot write {out}: {error.strerror}.", f"Choose another {option}."
        ) from error


def write_new_folder(runs: Path, label: str, files: Mapping[str, bytes]) -> Path:
    """Under a name that no other run can also choose."""
    _refuse_inside_a_run(runs, "--out")
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    for attempt in count(1):
        path = runs / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    try:
        write_folder(path, files)
    except BaseException:
        shutil.rmtree(path)
        raise
    return path


def _refuse_inside_a_run(path: Path, option: str) -> None:
    for folder in path.resolve().parents:
        if (folder / RESULTS_FILE).exists() and (folder / CHECKSUMS_FILE).exists():
            raise InputError(
                f"{path} is inside the run {folder}, which would then fail `harness verify`.",
                f"Give {option} a folder outside it.",
            )


def write_folder(out: Path, files: Mapping[str, bytes | Path], option: str = "--out") -> None:
    """Each file is its bytes, or a file to copy."""
    check_free(out, option)
    draft = _new_draft(out)
    try:
        _write_files(draft, files)
        check_free(out, option)
        _publish(draft, out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def rewrite_folder(out: Path, before: Mapping[str, bytes], files: Mapping[str, bytes]) -> None:
    """Replace the files that an earlier call wrote, and no others."""
    draft = _new_draft(out)
    try:
        _write_files(draft, files)
        for name in sorted(files, key=lambda name: name == RESULTS_FILE):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for name in before.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):  # It still holds something.
            os.removedirs((out / name).parent)


def _write_files(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)
        else:
            (folder / name).write_bytes(content)


def _new_draft(out: Path) -> Path:
    draft = (out if out.is_dir() else out.parent) / f"{_DRAFT_PREFIX}{uuid4().hex}"
    draft.mkdir(parents=True)
    return draft


def _publish(draft: Path, out: Path) -> None:
    if not out.exists():
        draft.rename(out)
        return
    for abandoned in set(out.glob(f"{_DRAFT_PREFIX}*")) - {draft}:
        shutil.rmtree(abandoned)
    # An existing folder may be a mount or the working folder. The results, which mark a run as
    # finished, move last.
    for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == RESULTS_FILE):
        entry.rename(out / entry.name)
