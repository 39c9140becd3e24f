"""Finds the column that picks one channel of each recording."""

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
    unnamed = [k for k in sided if not roles.hint(k) and not role_of(k) and files_recur(files)]
    headers = first_headers(files) if hinted or unnamed else {}
    count = max((header.channels for header in headers.values()), default=1)
    # In files of one channel, such a column tells of a microphone.
    if count == 1 and not declared:
        return
    if len(hinted) > 1:
        roles.ask_which("channel", hinted)
    elif hinted:
        key = hinted[0]
        numbers = {
            int(v) for v in map(as_name, sheet.values(key)) if v.isdecimal() and _is_channel(v)
        }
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
    if not _is_channel(name) or int(name) < int(first or 0):
        raise InputError(f"'{cell}' is not a channel.", "Write its number, or left or right.")
    return int(name) - int(first or 0)


def _is_channel(cell: str) -> bool:
    return (name := as_name(cell)) in _SIDES or (name.isdecimal() and len(name) <= 2)
