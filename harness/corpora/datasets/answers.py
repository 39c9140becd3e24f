"""Decides which column a probe learns, and by which kind of task."""

import re
import shlex
from collections import Counter
from collections.abc import Collection

from harness.corpora.datasets.columns import (
    PHONE_COLUMNS,
    is_called_an_id,
    is_mostly,
    is_number,
    plain,
    role_of,
    words_of,
)
from harness.corpora.datasets.names import as_name, case_in_doubt, part_alike
from harness.corpora.datasets.roles import ANSWERS, Roles, column_called, option
from harness.corpora.split import SPLITS
from harness.errors import InputError

KINDS = {"label": "classification", "value": "regression", "text": "recognition"}
_ROLES = {kind: role for role, kind in KINDS.items()} | {"verification": "label"}

# Under a name such as `label`, no more numbers than this may be codes, as 1.1 and 1.2 are.
_MOST_CODES = 10


def requested_column(roles: Roles) -> str | None:
    """The column that PATH:COLUMN, --column or the task's own name picks."""
    sheet, speaker = roles.sheet, roles.one("speaker")
    declared = next(filter(None, map(roles.one, ANSWERS)), None)
    task = plain(sheet.dataset.task)
    is_for_speakers = role_of(sheet.asked or {"sid": "speaker"}.get(task, task)) == "speaker"
    if is_for_speakers and not declared and (sheet.asked or sheet.dataset.kind != "verification"):
        if speaker and sheet.values(speaker):
            return speaker
        # The labels are speakers' names, as those of class folders may be.
        for label in roles.named("label")[:1]:
            roles.columns["speaker"] = [label]
            return label
    if sheet.asked:
        asked = column_called(sheet.asked, sheet.names, sheet.path)
        if declared not in (None, asked) and role_of(sheet.asked) != "speaker":
            raise InputError(
                f"Both '{sheet.asked}' and '{sheet.names[str(declared)]}' are named as what to "
                f"learn from {sheet.path}.",
                "Name one of them, after the path or with --column.",
            )
        return declared or asked
    if declared or sheet.dataset.kind == "verification":
        return declared
    learnable = [k for k in roles.unused() if role_of(k) in (None, "label", "topic", "text")]
    names = (task, f"{task}s", task.removesuffix("s"))
    return next((k for k in names if k in [*learnable, speaker] and sheet.values(k)), None)


def choose_answer(roles: Roles, requested: str | None) -> str:
    """Gives one column the role label, value or text, and returns the kind of task."""
    sheet = roles.sheet
    kind, tokens = sheet.dataset.kind, sheet.dataset.tokens
    if kind not in (None, *_ROLES) or (tokens and kind not in (None, "recognition")):
        raise InputError(
            f"{sheet.path} cannot be given the kind '{kind}'{' with `tokens`' * tokens}.",
            f"A dataset is for {', '.join(_ROLES)}; only recognition may be of `tokens`.",
        )
    kind = "recognition" if tokens else kind
    declared = next(filter(roles.one, ANSWERS), None)
    if kind and declared and declared != _ROLES[kind]:
        raise InputError(
            f"{sheet.path} is given the kind '{kind}', and a column with the role {declared}.",
            f"Give that column the role {_ROLES[kind]}, or leave the kind out.",
        )
    if kind == "verification":
        if not (speaker := requested or roles.one("speaker")):
            raise InputError(
                f"{sheet.path} has neither speakers nor pairs of recordings to verify.",
                "Name the speakers' column with --column speaker=NAME, or give a list of trials.",
            )
        roles.columns["speaker"] = roles.columns["label"] = [speaker]
        return kind
    key = requested or _only_answer(roles, kind)
    role = declared or (_ROLES[kind] if kind else _role_by_values(roles, key))
    if role == "text" and key in PHONE_COLUMNS and not tokens:
        raise InputError(
            f"The column '{key}' of {sheet.path} would be read as ordinary text.",
            "If spaces part its phones, set `tokens: true` in a recipe; if not, call it `text`.",
        )
    roles.give(role, key)
    if role == "label" and key != roles.one("speaker"):
        _check_labels(roles, key)
    return KINDS[role]


def _only_answer(roles: Roles, kind: str | None) -> str:
    sheet, speaker = roles.sheet, roles.one("speaker")
    classes = roles.named("label") or roles.named("topic")
    texts, values = roles.named("text"), [key for key in roles.open() if key == "value"]
    found = {
        None: classes + texts or values,
        # Kaldi's `text` often holds classes.
        "classification": classes or [key for key in texts if _recurs(sheet.column(key))],
        "regression": values or roles.hinted("amount") or classes,
        "recognition": texts,
    }[kind]
    # The task `gender` may be meant for the column speaker_gender, and `intent` for intent_class.
    task = " ".join(words_of(sheet.dataset.task))
    alike = re.compile(rf"(.* )?{re.escape(task)}( class| label| category| name)?")
    namesakes = [k for k in roles.open() if alike.fullmatch(" ".join(words_of(sheet.names[k])))]
    if task and not kind:
        found = [key for key in namesakes if not role_of(key) and key not in found] + found
    # Nothing can be learned from a column that says the same of every utterance.
    varied = [key for key in found if len(set(map(as_name, sheet.values(key)))) > 1] or found[:1]
    if len(varied) == 2 and part_alike(*map(sheet.column, varied)):
        # A class's number, beside its name.
        varied = [key for key in varied if not all(map(is_number, sheet.values(key)))] or varied
    if len(varied) == 1:
        return varied[0]
    others = [key for key in roles.open() if role_of(key) in (None, "label", "topic", "text")]
    if speaker and not (others or roles.questions.count) and kind in (None, "classification"):
        return speaker
    choices = varied or [*others, *filter(None, [speaker])]
    if not choices:
        roles.questions.raise_any()
        raise InputError(
            f"{sheet.path} has no labels or transcripts.", "Add a column: label or text."
        )
    names = [sheet.names[key] for key in choices]
    if not all(name.isdecimal() for name in names):
        raise InputError(
            f"It is not clear what to learn from {sheet.path}: {' or '.join(names)}.",
            f"Put the column after the path, as in {shlex.quote(f'{sheet.path}:{names[0]}')}.",
        )
    # Without a header, only their values tell the columns apart.
    choices.sort(
        key=lambda key: (
            not _are_sentences(sheet.column(key)),
            is_mostly(is_number, sheet.column(key)),
        )
    )
    options = [option("text" if _are_sentences(sheet.column(k)) else "label", k) for k in choices]
    raise InputError(
        f"{sheet.path} has no header to say what to learn: the column "
        f"{' or '.join(map(roles.shown, choices))}.",
        f"Add {' or '.join(options)}.",
    )


def _role_by_values(roles: Roles, key: str) -> str:
    name, cells, values = roles.sheet.names[key], roles.sheet.column(key), roles.sheet.values(key)
    if key == roles.one("speaker"):
        return "label"
    if role_of(key) == "text" or (role_of(key) is None and _are_sentences(cells)):
        return "text"
    if len(values) <= 2 or not is_mostly(is_number, cells):
        return "label"
    if roles.hint(key) == "amount" and not is_called_an_id(name):
        return "value"
    names_classes = role_of(key) in ("label", "topic") or roles.hint(key) == "class"
    if all(re.fullmatch(r"[-+]?\d+([.,]0*)?", each) for each in filter(is_number, values)):
        if names_classes or is_called_an_id(name) or "group" in words_of(name):
            return "label"
    elif not names_classes or (len(values) > _MOST_CODES and not any("," in v for v in values)):
        return "value"
    roles.ask(key, "holds numbers that may be classes or amounts", "label", "value")
    return "label"


def _are_sentences(cells: list[str]) -> bool:
    said = list(filter(None, cells))
    return 4 * len(set(said)) > len(said) and 2 * sum(s.count(" ") > 1 for s in said) > len(said)


def _recurs(cells: list[str]) -> bool:
    return min(Counter(map(as_name, filter(None, cells))).values(), default=0) >= len(SPLITS)


def _check_labels(roles: Roles, key: str) -> None:
    values = roles.sheet.values(key)
    if roles.forms.get(key):
        return
    if key not in roles.sheet.described and (several := _several_labels(values)):
        raise InputError(
            f"The column '{roles.sheet.names[key]}' of {roles.sheet.path} gives several labels to "
            f"a clip, as in '{several}', and a task has only one.",
            "Make a column for each, and learn one of those. If each cell is one class just as it "
            f"is written, add {option('label', f'{roles.sheet.names[key]}:exact')}.",
        )
    if pair := case_in_doubt(values):
        doubt = f"has both '{pair[0]}' and '{pair[1]}', which may be two classes or one"
        roles.ask(key, doubt, "label:exact", "label:anycase")


def _several_labels(values: Collection[str]) -> str | None:
    """A cell that lists labels. One class's name may hold a comma or a space too."""
    cells = sorted(set(map(as_name, values)))
    for separator in (r"[;|]", r"[,+]", r"\s"):
        lists = {
            cell: frozenset(part.strip(" '\"") for part in re.split(separator, cell.strip("[]")))
            for cell in cells
        }
        same_parts = Counter(lists.values())
        uses = Counter(part for parts in same_parts for part in parts)
        for cell, parts in lists.items():
            if len(parts - {""}) < 2:
                continue
            is_reordered = same_parts[parts] > 1
            is_list = separator == "[;|]" or (separator == "[,+]" and cell.startswith("["))
            shares_a_part = is_list and any(uses[part] > 1 for part in parts)
            joins_labels = separator != r"\s" and any(part in lists for part in parts)
            if is_reordered or shares_a_part or joins_labels:
                return cell
    return None
