"""Finds the columns that say where in a recording an utterance starts and ends."""

import re
from collections import defaultdict
from itertools import product
from pathlib import Path

from harness.corpora.datasets.columns import (
    UNITS,
    is_mostly,
    is_time,
    read_or_none,
    role_of,
    seconds,
    unit_of,
)
from harness.corpora.datasets.finding import Files, files_recur, first_headers
from harness.corpora.datasets.roles import Roles
from harness.corpora.decode import OVERSHOOT_SECONDS, read_header
from harness.errors import InputError

# By row. None where the cell is empty.
_Times = list[float | None]

_TIMES = ("start", "end", "duration")
_DOUBTS = {
    "start": "may say where each segment starts",
    "end": "may say where each segment ends",
    "duration": "may say how long each segment is",
}
_PER_SECOND = {"s": 1, "ms": 1000, "minutes": 1 / 60}
# Tables round their times, and a cut file is padded to its last frame.
_SLACK_SECONDS = 0.1


def find_times(roles: Roles, files: Files) -> None:
    sheet, declared = roles.sheet, any(map(roles.one, _TIMES))
    starts, ends = (
        [key for key in keys if not is_mostly(_is_word_or_date, sheet.column(key))]
        for keys in (roles.named("start"), roles.named("end"))
    )
    if "offset" in starts and (len(starts) > 1 or roles.one("start")):
        starts.remove("offset")
        ends = ends or ["offset"]
    for role, keys in {"start": starts, "end": ends}.items():
        units = [unit_of(sheet.names[key]) or "s" for key in keys]
        if len(set(units)) < len(units) and not roles.one(role):
            roles.ask_which(role, keys)
        elif keys and not roles.one(role):
            roles.give(role, keys[units.index("s") if "s" in units else 0])
    if not (roles.one("start") and (roles.one("end") or roles.one("duration"))):
        _find_oddly_named(roles, files)
    # Without a start, a duration only describes the file, and in any unit.
    if roles.one("start") and not roles.one("duration") and not all(roles.cells("end")):
        roles.columns["duration"] = roles.named("duration")[:1]
    _find_units(roles)
    if not roles.questions.count:
        _check_against_files(roles, files, declared)
    # Beside a start in ms or samples, durations such as 250 and 4000 are no seconds either.
    lengths = list(filter(None, _times(roles.cells("duration"))))
    unit = roles.forms.get(roles.one("start") or "")
    if unit and lengths and max(lengths) >= 100 and not any(each % 1 for each in lengths):
        roles.forms.setdefault(roles.columns["duration"][0], unit)


def _is_word_or_date(cell: str) -> bool:
    return cell.isalpha() or bool(re.match(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}", cell))


def _find_units(roles: Roles) -> None:
    columns = {role: key for role in _TIMES if (key := roles.one(role))}
    # A unit that is typed for one bound holds for the other, unless that names its own.
    typed = roles.forms.get(columns.get("start", "")) or roles.forms.get(columns.get("end", ""))
    for role, key in columns.items():
        own = roles.forms.get(key) or unit_of(roles.sheet.names[key])
        if unit := own or (None if role == "duration" else typed):
            roles.forms[key] = UNITS[unit]
        if roles.forms.get(key) == "frames":
            roles.ask(key, "counts frames of no known length", f"{role}:samples", "ignore")


def span_of(roles: Roles, at: int, file: Path) -> tuple[float, float | None]:
    """In seconds. No end means the recording's."""

    def time(role: str) -> float | None:
        key = roles.one(role)
        cell = roles.sheet.rows[at].cells.get(key or "", "")
        # A formula that failed does not mean the recording's end.
        if not key or not (roles.sheet.column(key)[at] or cell.startswith("#")):
            return None
        unit = roles.forms.get(key, "s")
        return seconds(cell) / (read_header(file).rate if unit == "samples" else _PER_SECOND[unit])

    start, end = time("start"), time("end")
    has_start = roles.one("start") in roles.sheet.rows[at].cells
    if end is not None and has_start and start is None:
        raise InputError("it has an end but no start.", "Write 0 for the start of the recording.")
    if end is None and has_start and (duration := time("duration")) is not None:
        end = (start or 0) + duration
    return start or 0, end


def _find_oddly_named(roles: Roles, files: Files) -> None:
    """A name that hints at a time is enough if just one other column completes the span."""
    sheet = roles.sheet
    times = {
        key: numbers
        for key in roles.open()
        if key not in sheet.derived and role_of(key) in (None, "duration")
        if roles.hint(key) in (None, *_TIMES) or "time" in key or unit_of(sheet.names[key])
        if (numbers := _times(sheet.column(key)))
    }
    starts, ends, durations = (
        roles.columns[role] or [key for key in times if roles.hint(key) == role] for role in _TIMES
    )
    if roles.one("start") and not roles.one("end") and (exact := roles.named("duration")):
        # These make a span, unless another column says that it ends elsewhere.
        spans = zip(_times(roles.cells("start")), times.get(exact[0], []), strict=False)
        sums = [(start or 0) + (length or 0) for start, length in spans]
        for key in ends:
            if any(
                abs(a - (b or a)) > _SLACK_SECONDS for a, b in zip(sums, times[key], strict=False)
            ):
                roles.ask(key, _DOUBTS["end"], "end", "ignore")
        return
    last_role, lasts = ("end", ends) if ends else ("duration", durations)
    if len(starts) == len(lasts) == 1:
        roles.give("start", starts[0])
        roles.give(last_role, lasts[0])
        return
    doubted = {key: "start" for key in starts if key in times}
    doubted |= {key: last_role for key in lasts if key in times and (starts or ends)}
    for key, role in (doubted or _timing_by_values(roles, times, durations, files)).items():
        roles.ask(key, _DOUBTS[role], role, "ignore")


def _timing_by_values(
    roles: Roles, times: dict[str, _Times], durations: list[str], files: Files
) -> dict[str, str]:
    """The roles that columns may have, whatever they are called."""
    first, last = _times(roles.cells("start")), _times(roles.cells("end"))
    repeat = files_recur(files)
    fractional = [key for key, numbers in times.items() if any(n % 1 for n in numbers if n)]
    if first:
        ends = [k for k in times if _precedes(first, times[k]) and (repeat or k in fractional)]
        return dict.fromkeys(ends, "end") or dict.fromkeys(times if repeat else [], "duration")
    starts = [key for key in times if key not in durations and _parts(times[key], files)]
    if last:
        return {key: "start" for key in starts if _precedes(times[key], last)}
    for start, other in product(starts[:20] * repeat, list(times)[:20]):
        if _precedes(times[start], times[other]) and other not in durations:
            return {start: "start", other: "end"}
    return {key: "start" for key in starts * repeat if durations or key in fractional}


def _check_against_files(roles: Roles, files: Files, declared: bool) -> None:
    """The recordings' lengths tell times in samples, and times within some other recording."""
    starts, ends = _times(roles.cells("start")), _times(roles.cells("end"))
    keys = [key for role in ("start", "end") for key in roles.columns[role]]
    if not (last := ends or starts) or any(key in roles.forms for key in keys):
        return
    latest = sorted(range(len(files)), key=lambda at: -(last[at] or 0))
    headers = first_headers(files[at] for at in latest)
    opened = [(at, headers[file]) for at in latest if (file := files[at]) in headers and last[at]]

    def fit(per_second: float | None) -> list[bool]:
        return [
            (last[at] or 0) / (per_second or header.rate) <= header.seconds + OVERSHOOT_SECONDS
            for at, header in opened
        ]

    if starts and ends and not declared and not files_recur(files) and any(starts):
        spans = (((ends[at] or 0) - (starts[at] or 0), header) for at, header in opened)
        whole = sum(abs(span - header.seconds) <= _SLACK_SECONDS for span, header in spans)
        if whole >= 0.9 * len(opened) and not all(fit(1)):
            roles.columns["start"], roles.columns["end"] = [], []
            roles.columns["ignore"] += keys
            roles.remarks.append("the times are of other recordings, from which these were cut")
            return
    if 2 * sum(fit(1)) >= len(opened):
        return
    is_clock = any(":" in cell for key in keys for cell in roles.sheet.values(key))
    are_whole = not (is_clock or any(each % 1 for each in starts + ends if each))
    if are_whole and all(fit(1000)):
        role = "end" if ends else "start"
        doubt = "runs past the recordings' ends, and so is not in seconds"
        roles.ask(str(roles.one(role)), doubt, f"{role}:ms", f"{role}:samples")
    elif are_whole and all(fit(None)):
        roles.forms |= dict.fromkeys(keys, "samples")
    elif starts and all(starts) and not (declared or files_recur(files) or any(fit(1))):
        for key in keys:
            roles.ask(key, "lies past the recordings' ends, as a time of day would", "ignore")


def _times(cells: list[str]) -> _Times:
    """Empty unless the column holds times."""
    return read_or_none(seconds, cells) if is_mostly(is_time, cells) else []


def _precedes(one: _Times, other: _Times) -> bool:
    pairs = [(a, b) for a, b in zip(one, other, strict=True) if a is not None and b is not None]
    return sum(a < b for a, b in pairs) >= 0.95 * len(pairs) > 0 and len({b for _, b in pairs}) > 1


def _parts(numbers: _Times, files: Files) -> bool:
    """Whether they differ between the rows of a file, as the starts of segments do."""
    within = defaultdict(set)
    for file, number in zip(files, numbers, strict=True):
        within[file].add(number)
    return (
        len(set(numbers)) > 1 and 2 * sum(map(len, within.values())) > len(within) + len(files) - 1
    )
