"""A Kaldi data folder. No command in wav.scp is ever run."""

import re
from pathlib import Path

from harness.corpora.datasets.columns import role_of
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.datasets.sheet import Sheet, check_count, recipe_folders, text_lines

_Index = dict[str, tuple[Place, str]]

# It only decodes, so reading the file gives the same samples.
_FLAC_COMMAND = re.compile(r"flac(?:\s+-[cds]+)+\s+(\S+?)\s*\|")
_NO_COLUMNS = ("spk2utt", "utt2dur", "utt2num_frames", "utt2num_samples", "utt2uniq")


def is_kaldi(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def read_kaldi(folder: Path, sheet: Sheet) -> None:
    problems = sheet.problems
    recordings = _index(folder / "wav.scp", problems)
    segments = _index(folder / "segments", problems) if (folder / "segments").exists() else None
    columns = _columns(folder, "utt2", problems)
    if (folder / "text").is_file():
        columns["text"] = _index(folder / "text", problems)
    of_speakers = _columns(folder, "spk2", problems)
    sheet.asked = sheet.asked and re.sub(r"(?i)^(utt|spk)2", "", sheet.asked)
    utterances = recordings if segments is None else segments
    for name, index in columns.items():
        for utterance in index.keys() - utterances.keys() if role_of(name) != "speaker" else ():
            problems.add(
                index[utterance][0],
                f"{utterance} is not in {'wav.scp' if segments is None else 'segments'}.",
                "Run Kaldi's utils/fix_data_dir.sh, or remove the line.",
            )
    folders = recipe_folders(folder / "wav.scp")
    for utterance, (place, rest) in utterances.items():
        recording, *times = (utterance,) if segments is None else rest.split() or [""]
        if segments is not None and (len(times) != 2 or recording not in recordings):
            problems.add(
                place,
                "the line does not give a recording of wav.scp, a start and an end.",
                "Write UTTERANCE RECORDING START END, without a channel.",
            )
        elif path := _file(*recordings[recording], problems):
            cells = {name: index.get(utterance, (place, ""))[1] for name, index in columns.items()}
            for name, index in of_speakers.items():
                cells.setdefault(name, index.get(cells.get("spk", ""), (place, ""))[1])
            # Kaldi's way to say that the speaker is not known.
            if cells.get("spk") == utterance:
                cells["spk"] = ""
            if times:
                cells |= {"start": times[0], "end": re.sub(r"^-1(\.0*)?$", "", times[1])}
            sheet.add(place, cells | {"path": path}, folders)


def _columns(folder: Path, prefix: str, problems: Problems) -> dict[str, _Index]:
    """Each utt2NAME, or each spk2NAME, as the column NAME."""
    return {
        path.name.removeprefix(prefix): _index(path, problems)
        for path in sorted(folder.glob(f"{prefix}*"))
        if path.is_file() and not path.suffix and path.name not in _NO_COLUMNS
    }


def _index(path: Path, problems: Problems) -> _Index:
    index: _Index = {}
    for number, line in enumerate(text_lines(path), start=1):
        if not line.strip():
            continue
        key, *rest = line.strip().split(maxsplit=1)
        place = Place(path, number)
        if (first := index.setdefault(key, (place, "".join(rest)))[0]) != place:
            problems.add(place, f"{key} is also on line {first.line}.", "Keep one of the lines.")
        check_count(len(index) + problems.count, path)
    return index


def _file(place: Place, written: str, problems: Problems) -> str | None:
    if decoded := _FLAC_COMMAND.fullmatch(written):
        return decoded[1]
    if written and not re.search(r"\|$|\.ark:\d+$", written):
        return written
    problems.add(
        place,
        "the line names no plain audio file, and commands are never run.",
        "Write the audio to files, and list those in wav.scp.",
    )
    return None
