"""One language's folder of Common Voice, or one of its tables."""

from pathlib import Path

from harness.corpora.datasets.columns import plain, split_called
from harness.corpora.datasets.sheet import Sheet, text_lines
from harness.corpora.datasets.table import find_header, read_table
from harness.corpora.folders import child
from harness.corpora.split import SPLITS

_UNSPLIT = ("validated", "other")
# Of Scripted and of Spontaneous Speech.
_HEADERS = ({"client_id", "path", "sentence"}, {"client_id", "audio_file", "transcription"})
_DESCRIPTIONS = (
    "accent accents age gender variant locale language segment sentence_id sentence_domain "
    "audio_id duration_ms prompt prompt_id prompt_reports is_edited char_per_sec quality_tags"
)


def is_common_voice_table(path: Path) -> bool:
    header = find_header(path)
    return header is not None and any(names <= set(header.names) for names in _HEADERS)


def is_common_voice(folder: Path) -> bool:
    tables = [*_tables(folder, *SPLITS, *_UNSPLIT).values(), *_spontaneous(folder)]
    return any(map(is_common_voice_table, tables))


def read_common_voice(folder: Path, sheet: Sheet) -> None:
    official = _tables(folder, *SPLITS)
    if "train" in official and len(official) > 1:
        for split in SPLITS:
            if split in official:
                sheet.split = split
                read_common_voice_table(official[split], sheet)
        return
    tables = _tables(folder, *_UNSPLIT) or official
    for table in tables.values() or _spontaneous(folder):
        read_common_voice_table(table, sheet)
    if "other" in tables:
        sheet.notes.append(
            "This Common Voice folder has no official split, so the clips that still await votes "
            "were used beside the validated ones."
        )


def read_common_voice_table(path: Path, sheet: Sheet) -> None:
    clips = child(path.parent, "clips") or child(path.parent, "audios")
    read_table(path, sheet, [clips, path.parent] if clips else None)
    sheet.is_volunteered = True
    sheet.described.update(map(plain, _DESCRIPTIONS.split()))
    # Spontaneous Speech gives a split only to clips whose transcripts were validated.
    splits = [split_called(row.cells.get("split", "")) for row in sheet.rows]
    if "train" in splits and len(set(splits) - {None}) > 1 and not all(splits):
        sheet.keep(list(map(bool, splits)))
        sheet.notes.append(f"Left out, as they are in no split: {splits.count(None):,}.")
    elif not all(splits):
        sheet.described.add("split")


def _spontaneous(folder: Path) -> list[Path]:
    return sorted(folder.glob("ss-corpus-*.tsv"))


def _tables(folder: Path, *names: str) -> dict[str, Path]:
    """Those that list any clip: a small release has some with only a header."""
    found = {name: child(folder, f"{name}.tsv") for name in names}
    return {name: path for name, path in found.items() if path and _has_rows(path)}


def _has_rows(path: Path) -> bool:
    return any(number and line.strip() for number, line in enumerate(text_lines(path)))
