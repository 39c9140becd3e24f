"""Finds the column that picks one channel of each recording."""

import re

from harness.corpora.datasets.columns import is_mostly, role_of
from harness.corpora.datasets.finding import Files, files_recur, first_headers
from harness.corpora.datasets.names import as_name
from harness.corpora.datasets.roles import Roles
from harness.errors import InputError

_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def find_channel(roles: Roles, files: Files) -> None:
    sheet, declared = roles.sheet, roles.one("channel")
    sided = [
        key
        for key in ([declared] if declared else roles.open())
        if key not in sheet.derived and sheet.values(key)
        if declared or is_mostly(_is_channel, sheet.column(key))
    ]
    hinted = [key for key in sided if declared or roles.hint(key) == "channel"]
    unnamed = [key for key in sided if not roles.hint(key) and not role_of(key)]
    unread = [key for key in roles.hinted("channel") if key not in sided]
    headers = first_headers(files) if hinted or unnamed or unread else {}
    count = max((header.channels for header in headers.values()), default=1)
    # In files of one channel, such a column tells of a microphone.
    if count == 1 and not declared:
        return
    if len(hinted) > 1:
        roles.ask_which("channel", hinted)
    elif hinted:
        key = hinted[0]
        numbers = {int(found[1]) for v in sheet.values(key) if (found := _numbered(v))}
        if numbers and key not in roles.forms:
            if 0 in numbers or count == 1 or (len(numbers) > 1 and max(numbers) == count):
                roles.forms[key] = "0" if 0 in numbers else "1"
            else:
                roles.ask(key, "may count from 0 or from 1", "channel:0", "channel:1", "ignore")
        roles.give("channel", key)
    for key in [] if hinted else unnamed:
        in_files = set(zip(files, sheet.column(key), strict=True))
        parts_files = files_recur(files) and len(in_files) > len(set(files))
        are_sides = set(map(as_name, sheet.values(key))) <= _SIDES.keys() - {"a", "b"}
        if len(sheet.values(key)) == count and (parts_files or are_sides):
            roles.ask(key, "may pick a channel of each recording", "channel", "ignore")
    for key in [] if hinted else unread:
        if len(sheet.values(key)) == count:
            roles.ask(key, "can pick a channel only by its number, or as left or right", "ignore")


def channel_of(cell: str, first: str | None) -> int | None:
    name = as_name(cell)
    if not name or name in _SIDES:
        return _SIDES.get(name)
    if not (found := _numbered(name)) or int(found[1]) < int(first or 0):
        raise InputError(f"'{cell}' is not a channel.", "Write its number, or left or right.")
    return int(found[1]) - int(first or 0)


def _is_channel(cell: str) -> bool:
    return as_name(cell) in _SIDES or bool(_numbered(cell))


def _numbered(cell: str) -> re.Match[str] | None:
    return re.fullmatch(r"(?:(?:ch|chan|channel)[ _-]?)?(\d\d?)", as_name(cell))
