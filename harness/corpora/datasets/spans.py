"""Finds the columns that say which part of a recording is meant: its times and its channel."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, permutations
from pathlib import Path

from harness.corpora.datasets.columns import UNITS, Hint, is_time, role_of, seconds, unit_of
from harness.corpora.datasets.finding import Files
from harness.corpora.datasets.names import as_name
from harness.corpora.datasets.roles import Roles
from harness.corpora.decode import OVERSHOOT_SECONDS, Header, read_header
from harness.errors import InputError

_PER_SECOND = {"s": 1, "ms": 1000, "minutes": 1 / 60}
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
# Enough to tell what a column's numbers count.
_FILES_OPENED = 50
# Tables round their times, and a cut file is padded to its last frame.
_SLACK_SECONDS = 0.1


def find_channel(roles: Roles, files: Files) -> None:
    sheet, declared = roles.sheet, roles.one("channel")
    sided = [
        key
        for key in ([declared] if declared else roles.open())
        if key not in sheet.derived and sheet.values(key)
        if declared or all(v in _SIDES or v.isdecimal() for v in _few_names(sheet.values(key)))
    ]
    hinted = [key for key in sided if declared or roles.hint(key) == "channel"]
    unnamed = [k for k in sided if not roles.hint(k) and not role_of(k) and _repeat(files)]
    headers = _headers(files) if hinted or unnamed else {}
    count = max((header.channels for header in headers.values()), default=1)
    # In files of one channel, such a column tells of a microphone.
    if count == 1 and not declared:
        return
    if len(hinted) > 1:
        roles.ask_which("channel", hinted)
    elif hinted:
        key = hinted[0]
        numbers = {int(v) for v in map(as_name, sheet.values(key)) if v.isdecimal()}
        if numbers and key not in roles.forms:
            if 0 in numbers or count == 1 or (len(numbers) > 1 and max(numbers) == count):
                roles.forms[key] = "0" if 0 in numbers else "1"
            else:
                roles.ask(key, "may count from 0 or from 1", "channel:0", "channel:1", "ignore")
        roles.give("channel", key)
    for key in [] if hinted else unnamed:
        in_files = set(zip(files, sheet.column(key), strict=True))
        if len(sheet.values(key)) == count and len(in_files) > len(set(files)):
            roles.ask(key, "may pick a channel of each recording", "channel", "ignore")


def channel_of(cell: str, first: str | None) -> int | None:
    name = as_name(cell)
    if not name or name in _SIDES:
        return _SIDES.get(name)
    if not name.isdecimal() or len(name) > 4 or int(name) < int(first or 0):
        raise InputError(f"'{cell}' is not a channel.", "Write its number, or left or right.")
    return int(name) - int(first or 0)


def find_times(roles: Roles, files: Files) -> None:
    sheet = roles.sheet
    starts = roles.named("start")
    if "offset" in starts and (len(starts) > 1 or roles.one("start")):
        starts.remove("offset")
    named = {"start": starts, "end": roles.named("end"), "duration": roles.named("duration")}
    declared = any(map(roles.one, named))
    for role, keys in named.items():
        # Without a start, a duration only describes the file, and in any unit.
        if not keys or roles.one(role) or (role == "duration" and not _lacks_an_end(roles)):
            continue
        if len({unit_of(sheet.names[key]) for key in keys}) < len(keys) and role != "duration":
            roles.ask_which(role, keys)
        else:
            roles.give(
                role, min(keys, key=lambda key: unit_of(sheet.names[key]) not in ("s", None))
            )
    if not roles.one("start") or _lacks_an_end(roles):
        _find_oddly_named(roles, files)
    bounds = [key for role in named for key in roles.columns[role]]
    for key in bounds:
        # A unit that is typed for one bound holds for those that name none.
        typed = next(filter(None, map(roles.forms.get, [key, *bounds])), None)
        own = roles.forms.get(key) or unit_of(sheet.names[key])
        if unit := own or (typed if declared and key != roles.one("duration") else None):
            roles.forms[key] = UNITS[unit]
        if roles.forms.get(key) == "frames":
            role = next(role for role in named if key in roles.columns[role])
            roles.ask(key, "counts frames of no known length", f"{role}:samples", "ignore")
    if bounds and not roles.questions.count:
        _check_against_files(roles, files, declared)


def span_of(roles: Roles, at: int, file: Path) -> tuple[float, float | None]:
    """In seconds. No end means the recording's."""

    def time(role: str) -> float | None:
        key = roles.one(role)
        if not key or not (cell := roles.sheet.column(key)[at]):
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


def _lacks_an_end(roles: Roles) -> bool:
    ends = roles.cells("end")
    return bool(roles.one("start")) and not roles.one("duration") and not all(ends)


def _find_oddly_named(roles: Roles, files: Files) -> None:
    """A name that hints at a time is enough if another column completes the span."""
    sheet = roles.sheet
    times = {
        key: numbers
        for key in roles.open()
        if key not in sheet.derived and role_of(key) in (None, "start", "end", "duration")
        if roles.hint(key) in (None, "start", "end", "duration") or "time" in key
        if (numbers := _times(sheet.column(key)))
    }

    def only(hint: Hint) -> str | None:
        hinted = [key for key in times if roles.hint(key) == hint]
        hinted += [key for key in times if role_of(key) == hint == "duration" and not hinted]
        return roles.one(hint) or (hinted[0] if len(hinted) == 1 else None)

    start, end, duration = only("start"), only("end"), only("duration")
    if start and (end or duration):
        roles.give("start", start)
        roles.give(*(("end", end) if end else ("duration", str(duration))))
        return
    first, last = _times(roles.cells("start")), _times(roles.cells("end"))
    if not (first or last or _repeat(files)):
        return
    for key, numbers in times.items():
        has_fractions = any(number % 1 for number in numbers if number)
        if first and _precedes(first, numbers) and (has_fractions or _repeat(files)):
            roles.ask(key, "may say where each segment ends", "end", "ignore")
        elif first and not last and has_fractions and _repeat(files):
            roles.ask(key, "may say how long each segment is", "duration", "ignore")
        elif last and not first and _precedes(numbers, last) and _parts(numbers, files):
            roles.ask(key, "may say where each segment starts", "start", "ignore")
    if first or last:
        return
    for one, other in permutations(list(times)[:20], 2):
        if _parts(times[one], files) and (other == duration or _precedes(times[one], times[other])):
            roles.ask(one, "may say where each segment starts", "start", "ignore")
            if other != duration:
                roles.ask(other, "may say where each segment ends", "end", "ignore")
            return


def _check_against_files(roles: Roles, files: Files, declared: bool) -> None:
    """The recordings' lengths tell times in samples, and times within some other recording."""
    starts, ends = _times(roles.cells("start")), _times(roles.cells("end"))
    keys = [key for role in ("start", "end") for key in roles.columns[role]]
    if not (last := ends or starts) or any(key in roles.forms for key in keys):
        return
    latest = sorted(range(len(files)), key=lambda at: -(last[at] or 0))
    headers = _headers(files[at] for at in latest)
    opened = [(at, headers[file]) for at in latest if (file := files[at]) in headers and last[at]]

    def fit(per_second: float | None) -> list[bool]:
        return [
            (last[at] or 0) / (per_second or header.rate) <= header.seconds + OVERSHOOT_SECONDS
            for at, header in opened
        ]

    if starts and ends and not declared and not _repeat(files) and any(starts):
        spans = (((ends[at] or 0) - (starts[at] or 0), header) for at, header in opened)
        whole = sum(abs(span - header.seconds) <= _SLACK_SECONDS for span, header in spans)
        if whole >= 0.9 * len(opened) and not all(fit(1)):
            roles.columns["start"], roles.columns["end"] = [], []
            roles.columns["ignore"] += keys
            roles.remarks.append("the times are of other recordings, from which these were cut")
            return
    if 2 * sum(fit(1)) >= len(opened) or any(each % 1 for each in starts + ends if each):
        return
    if all(fit(1000)):
        role = "end" if ends else "start"
        doubt = "runs past the recordings' ends, and so is not in seconds"
        roles.ask(str(roles.one(role)), doubt, f"{role}:ms", f"{role}:samples")
    elif all(fit(None)):
        roles.forms |= dict.fromkeys(keys, "samples")


def _times(cells: list[str]) -> list[float | None]:
    """Empty unless the column holds times, and nothing else."""
    if not any(cells) or not all(is_time(cell) for cell in cells if cell):
        return []
    with suppress(InputError):
        return [seconds(cell) if cell else None for cell in cells]
    return []


def _precedes(one: list[float | None], other: list[float | None]) -> bool:
    pairs = [(a, b) for a, b in zip(one, other, strict=True) if a is not None and b is not None]
    return sum(a < b for a, b in pairs) >= 0.95 * len(pairs) > 0 and len({b for _, b in pairs}) > 1


def _parts(numbers: list[float | None], files: Files) -> bool:
    """Whether they differ between the rows of a file, as the starts of segments do."""
    within = defaultdict(set)
    for file, number in zip(files, numbers, strict=True):
        within[file].add(number)
    return (
        len(set(numbers)) > 1 and 2 * sum(map(len, within.values())) > len(within) + len(files) - 1
    )


def _repeat(files: Files) -> bool:
    """Whether more than the odd recording has several rows."""
    found = list(filter(None, files))
    return len(set(found)) < 0.9 * len(found)


def _few_names(values: set[str]) -> list[str]:
    return list(map(as_name, values)) if len(values) <= 64 else [""]


def _headers(files: Iterable[Path | None]) -> dict[Path, Header]:
    """Of the first files. One that cannot be read is named later, with its line."""
    headers = {}
    for file in islice(dict.fromkeys(filter(None, files)), _FILES_OPENED):
        with suppress(InputError):
            headers[file] = read_header(file)
    return headers
