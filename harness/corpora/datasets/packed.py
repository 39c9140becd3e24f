"""Parquet and WebDataset, whose audio is unpacked once into the store."""

import json
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import progress_bar
from harness.corpora.datasets.columns import plain, role_of
from harness.corpora.datasets.finding import is_audio_name
from harness.corpora.datasets.json_lines import as_cells
from harness.corpora.datasets.problems import Place
from harness.corpora.datasets.sheet import LONGEST_LINE, Sheet, check_count
from harness.corpora.unpack import KIND
from harness.errors import InputError

# Raise it when the same file would be unpacked otherwise.
_REVISION = 1
_ROWS_FILE = "rows.jsonl"
_BATCH_ROWS = 16
_WEBDATASET_COLUMNS = {"cls": "label", "txt": "text"}


class _Audio(NamedTuple):
    name: str
    content: bytes


# By column: an _Audio, or what JSON could hold.
_Sample = dict[str, object]


def read_parquet(path: Path, sheet: Sheet) -> None:
    _read(path, sheet, _parquet_samples, "row")


def read_webdataset(path: Path, sheet: Sheet) -> None:
    if not is_webdataset(path):
        raise InputError(
            f"{path} is no WebDataset shard, in which a.json or a.cls lies next to a.wav.",
            "Unpack it, and give its folder.",
        )
    _read(path, sheet, _tar_samples, "sample")


def is_webdataset(path: Path) -> bool:
    with suppress(InputError):
        for sample in _tar_samples(path):
            return {isinstance(value, _Audio) for value in sample.values()} == {True, False}
    return False


def _read(
    path: Path, sheet: Sheet, samples: Callable[[Path], Iterator[_Sample]], unit: str
) -> None:
    def fill(folder: Path) -> None:
        assert sheet.store
        shutil.rmtree(folder / "audio", ignore_errors=True)
        (folder / "audio").mkdir()
        sheet.store.require_space(path.stat().st_size, f"Unpacking {path.name}")
        with (folder / _ROWS_FILE).open("w") as rows, progress_bar(f"Unpacking {path.name}"):
            for number, sample in enumerate(samples(path), start=1):
                check_count(len(sheet.rows) + number, path)
                files = {}
                for at, (column, value) in enumerate(sample.items()):
                    if isinstance(value, _Audio):
                        name = re.sub(r"[^\w.-]", "_", PurePosixPath(value.name).name)[-50:]
                        files[column] = f"audio/{number}.{at}-{name}"
                        (folder / files[column]).write_bytes(value.content)
                print(json.dumps([as_cells(sample), files]), file=rows)
        if file_digest(path) != digest:
            raise InputError(f"{path} changed as it was read.", "Run again once it is whole.")

    if sheet.store is None:
        for sample in islice(samples(path), 1):
            sheet.add(Place(path, 1, unit), as_cells(sample), [path.parent])
        return
    digest = file_digest(path)
    folder = sheet.store.ensure(KIND, value_digest([digest, _REVISION]), fill).path
    with (folder / _ROWS_FILE).open() as rows:
        for number, (cells, files) in enumerate(map(json.loads, rows), start=1):
            if files:
                # They tell where the audio once lay.
                sheet.described |= {plain(c) for c in cells.keys() - files if role_of(c) == "path"}
            cells |= {column: str(folder / name) for column, name in files.items()}
            sheet.add(Place(path, number, unit), cells, [path.parent])


def _parquet_samples(path: Path) -> Iterator[_Sample]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        # With a buffer, a row group is not read whole.
        with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            check_count(file.metadata.num_rows, path)
            classes = _class_names(file.schema_arrow.metadata or {})
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                for row in batch.to_pylist():
                    yield {key: _value(key, row[key], classes.get(key), path) for key in row}
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}).",
            "Download it again; a clone without Git LFS holds only pointers.",
        ) from None


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """By column, from the features that Hugging Face's datasets writes."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"].items()
        inner = {key: each.get("feature", each) for key, each in features if isinstance(each, dict)}
        return {key: each["names"] for key, each in inner.items() if "names" in each}
    return {}


def _value(column: str, value: Any, classes: list[str] | None, path: Path) -> object:
    if classes and isinstance(value, list):
        return [_value(column, each, classes, path) for each in value]
    if classes and isinstance(value, int):
        # -1 stands for no label.
        return classes[value] if 0 <= value < len(classes) else None
    is_audio = role_of(column) == "path"
    if isinstance(value, dict) and is_audio and "array" in value and not value.get("bytes"):
        raise InputError(
            f"{path} holds samples in its column '{column}', and no audio files.",
            "Cast that column to datasets.Audio, and save it again.",
        )
    name, content = "", value
    if isinstance(value, dict):
        name, content = value.get("path") or "", value.get("bytes")
    if isinstance(content, bytes) and (is_audio or is_audio_name(name) or "audio" in plain(column)):
        return _Audio(name, content)
    return name or value


def _tar_samples(path: Path) -> Iterator[_Sample]:
    """The members of one sample follow each other, and share their name up to its first dot."""

    def key(member: tarfile.TarInfo) -> str:
        folder, _, name = member.name.rpartition("/")
        return f"{folder}/{name.partition('.')[0]}"

    try:
        with tarfile.open(path, "r|*") as tar:
            visible = (each for each in tar if each.isfile() and not key(each).endswith("/"))
            for name, members in groupby(visible, key):
                sample: _Sample = {}
                for member in members:
                    part = member.name.rpartition("/")[2].partition(".")[2].lower()
                    if is_audio_name(member.name) or member.size <= LONGEST_LINE:
                        content = tar.extractfile(member).read()  # type: ignore[union-attr]
                        _add_member(sample, name, part, content)
                yield sample
    except (tarfile.TarError, EOFError, OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a shard ({error}).", "Copy it again.") from None


def _add_member(sample: _Sample, name: str, part: str, content: bytes) -> None:
    if is_audio_name(f".{part}"):
        sample[part.rpartition(".")[0] or "audio"] = _Audio(f"{name}.{part}", content)
    elif part.endswith("json"):
        described = json.loads(content)
        for column, value in described.items() if isinstance(described, dict) else ():
            sample.setdefault(column, value)
    else:
        # Features or pictures may lie beside the audio.
        with suppress(UnicodeDecodeError):
            column = part.rpartition(".")[0] or _WEBDATASET_COLUMNS.get(part, part)
            sample.setdefault(column, content.decode("utf-8-sig"))
