"""Which column has which role: as the user says, as is found, or as must be asked."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping

from harness.corpora.datasets.columns import UNITS, Hint, Role, hint_of, plain, role_of
from harness.corpora.datasets.dataset import Declared
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.datasets.sheet import Sheet
from harness.errors import InputError, suggest

ANSWERS = ("label", "value", "text")

# What may follow a column's name after a colon, as in start=from:ms.
_FORMS = {
    **dict.fromkeys(["start", "end", "duration"], tuple(UNITS)),
    "channel": ("0", "1"),
    "label": ("exact", "anycase"),
}
_MOST_COLUMNS = {"path": 2, "group": None, "ignore": None}
_NAMED_AT_MOST = 8


def name_and_form(declared: Declared) -> tuple[str, str | None]:
    name, _, form = declared.name.rpartition(":")
    is_form = name and form.lower() in _FORMS.get(declared.role, ())
    return (name, form.lower()) if is_form else (declared.name, None)


def column_called(name: str, names: Mapping[str, str], dataset: object) -> str:
    if plain(name) not in names:
        raise InputError(
            f"The dataset {dataset} has no column '{name}'.", suggest(name, names.values())
        )
    return plain(name)


def option(role: str, name: str) -> str:
    return f"--column {shlex.quote(f'{role}={name}')}"


class Roles:
    """Columns go by their plain names."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.columns: dict[str, list[str]] = defaultdict(list)
        # By column: its unit, its first channel, or how its labels are compared.
        self.forms: dict[str, str] = {}
        # For the line that says what was read.
        self.remarks: list[str] = []
        self.questions = Problems()
        # Those that are asked about, or that are to be learned.
        self.set_aside: set[str] = set()
        for declared in sheet.dataset.columns:
            self._declare(declared)

    def _declare(self, declared: Declared) -> None:
        (name, form), role = name_and_form(declared), declared.role
        key = column_called(name, self.sheet.names, self.sheet.path)
        if key not in self.columns[role]:
            held = {other for other, keys in self.columns.items() if key in keys}
            if held and held | {role} != {"speaker", "label"}:
                raise InputError(
                    f"--column makes '{name}' both {held.pop()} and {role}.", "Give it one role."
                )
            rivals = [k for r in (ANSWERS if role in ANSWERS else [role]) for k in self.columns[r]]
            if len(rivals) == _MOST_COLUMNS.get(role, 1):
                raise InputError(
                    f"--column {declared}: '{self.sheet.names[rivals[0]]}' already has that role.",
                    "Name one column for it.",
                )
            self.columns[role].append(key)
        if form:
            self.forms[key] = form

    def give(self, role: str, key: str) -> None:
        if key not in self.columns[role]:
            self.columns[role].append(key)

    def one(self, role: str) -> str | None:
        return next(iter(self.columns[role]), None)

    def cells(self, role: str) -> list[str]:
        key = self.one(role)
        return self.sheet.column(key) if key else [""] * len(self.sheet.rows)

    def unused(self) -> list[str]:
        used = {key for keys in self.columns.values() for key in keys} | self.set_aside
        return [key for key in self.sheet.names if key not in used]

    def open(self) -> list[str]:
        """Those that may yet be given a role that nobody asked for."""
        return [key for key in self.unused() if key not in self.sheet.described]

    def named(self, *roles: Role) -> list[str]:
        return [key for key in self.open() if role_of(key) in roles]

    def hint(self, key: str) -> Hint | None:
        return hint_of(self.sheet.names[key])

    def hinted(self, hint: Hint) -> list[str]:
        return [key for key in self.open() if self.hint(key) == hint]

    def ask(self, key: str, doubt: str, *answers: str) -> None:
        """Each answer is a role, or a role with a form, as start:ms."""
        name = self.sheet.names[key]
        parts = (answer.partition(":") for answer in answers)
        options = [option(role, name + colon + form) for role, colon, form in parts]
        self._question([key], f"the column {self.shown(key)} {doubt}.", options)

    def ask_which(self, role: str, keys: list[str]) -> None:
        shown = " or ".join(map(self.shown, keys))
        options = [option(role, self.sheet.names[key]) for key in keys]
        self._question(keys, f"the {role} may be in the column {shown}.", options)

    def _question(self, keys: list[str], cause: str, options: list[str]) -> None:
        self.set_aside.update(keys)
        self.questions.add(Place(self.sheet.path), cause, f"Add {' or '.join(options)}.")

    def shown(self, key: str) -> str:
        """With some of its values, and so only for a message."""
        values = [value[:30] for value in dict.fromkeys(self.sheet.column(key)) if value]
        examples = ", ".join(values[:3] + ["..."] * (len(values) > 3))
        return f"'{self.sheet.names[key]}'" + (f" ({examples})" if values else "")

    def summary(self) -> str:
        """Names columns, and never a value."""
        read = [
            self._with_column(role, key)
            for key in self.sheet.names
            for role, keys in self.columns.items()
            if key in keys and role != "ignore"
        ]
        unread = {*self.unused(), *self.columns["ignore"]} - self.sheet.derived
        passed = [name for key, name in self.sheet.names.items() if key in unread]
        passed_over = [f"passed over: {_some(passed)}"] if passed else []
        return "; ".join([", ".join(read), *passed_over, *self.remarks])

    def _with_column(self, role: str, key: str) -> str:
        name = re.sub(r"^\d+$", r"column \g<0>", " ".join(self.sheet.names[key].split()))
        details = [name] * (key != role)
        if (form := self.forms.get(key, "s")) != "s":
            details.append(f"from {form}" if role == "channel" else form)
        return f"{role} ({', '.join(details)})" if details else role


def _some(names: Iterable[str]) -> str:
    listed = [" ".join(name.split()) for name in names]
    more = f" and {len(listed) - _NAMED_AT_MOST:,} more" * (len(listed) > _NAMED_AT_MOST)
    return ", ".join(listed[:_NAMED_AT_MOST]) + more
