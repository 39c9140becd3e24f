"""Reads a YAML file that a user wrote into a record, or says which line is wrong.

The record's types guide the reading: `name: 1.10` stays text, and `Family:` is `family:`.
"""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NoReturn, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from harness.errors import InputError, suggest

R = TypeVar("R", bound=BaseModel)
Place = tuple[str | int, ...]

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

_TAG = "tag:yaml.org,2002:"
# Text in YAML 1.2, but a boolean in YAML 1.1 or None in Python: a guess could flip an option.
_AMBIGUOUS = {"yes": "true", "on": "true", "no": "false", "off": "false", "none": "null"}


def read_yaml(path: Path, kind: type[R]) -> R:
    return YamlFile(path).read(kind)


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        plain = re.fullmatch(r"[\w./-]+", text) and text.lower() not in _AMBIGUOUS
        return self.represent_scalar(f"{_TAG}str", text, style=None if plain else '"')


_Representer.add_representer(str, _Representer.represent_text)


def yaml_text(record: BaseModel) -> str:
    """What `read_yaml` reads back as the same record."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, MAX_BYTES
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(record.model_dump(exclude_defaults=True), text)
    return text.getvalue()


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = MAX_DEPTH
        self._lines: dict[Place, int] = {(): 1}

    def read(self, kind: type[R]) -> R:
        root = self._parse()
        if not isinstance(root, MappingNode):
            self._refuse(1, "expected `key: value` lines.", "`harness init` writes an example.")
        try:
            return kind.model_validate(self._value(root, kind, ()))
        except ValidationError as invalid:
            # Of a union's complaints, the deepest is about the member that was meant.
            error = max(invalid.errors(), key=lambda e: (len(e["loc"]), e["type"] != "string_type"))
            place = self._written_part(error["loc"])
            if error["type"] == "missing":
                problem = f"`{error['loc'][-1]}` is missing."
                self._refuse(self._lines[place], problem, "Add it.")
            subject = f"`{'.'.join(map(str, place))}`: " if place else ""
            message = error["msg"].removeprefix("Value error, ")
            self._refuse(self._lines[place], subject + message + "." * (message[-1] not in ".?"))

    def where(self, key: str) -> str:
        """`file:line` of a top-level key, after reading."""
        return f"{self.path}:{self._lines.get((key,), 1)}"

    def _parse(self) -> Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}.", "Check the path."
            ) from error
        if len(content) > MAX_BYTES:
            self._refuse(1, f"the file is over the limit of {MAX_BYTES // 1024} KB.", "Shorten it.")
        # Pasted from a web page, it looks like a space but would become part of a key.
        if pasted := re.search(rb"(?m)^[ \w-]*:?\xc2\xa0", content):
            line = content.count(b"\n", 0, pasted.start()) + 1
            self._refuse(line, "there is a no-break space here.", "Type an ordinary space.")
        try:
            root: Node | None = self._yaml.compose(content)
        except MaxDepthExceededError as error:
            self._refuse_nesting(error.problem_mark.line + 1)
        except MarkedYAMLError as error:
            problem = f"not valid YAML: {error.problem}."
            remedy = "Indent with spaces, and quote text that holds `: ` or starts with a symbol."
            self._refuse(error.problem_mark.line + 1, problem, remedy)
        except YAMLError:
            self._refuse(1, "the file is not UTF-8 text.", "Save it as UTF-8.")
        return root

    def _value(self, node: Node, annotation: object, place: Place) -> object:
        line = node.start_mark.line + 1
        self._lines.setdefault(place, line)
        # Aliases can make a small file endless.
        if len(place) > MAX_DEPTH or len(self._lines) > MAX_VALUES:
            self._refuse_nesting(line)
        choices = list(_alternatives(annotation))
        if isinstance(node, MappingNode):
            return self._mapping(node, choices, place)
        if isinstance(node, SequenceNode):
            item = next((get_args(c)[0] for c in choices if get_origin(c) in (list, tuple)), Any)
            return [self._value(each, item, (*place, i)) for i, each in enumerate(node.value)]
        assert isinstance(node, ScalarNode)
        return self._scalar(node, choices)

    def _mapping(self, node: Node, choices: list[Any], place: Place) -> dict[str, object]:
        records = [c for c in choices if isinstance(c, type) and issubclass(c, BaseModel)]
        fields = {n: f.annotation for record in records for n, f in record.model_fields.items()}
        key_type, value_type = next(
            (get_args(c) for c in choices if get_origin(c) is dict), (str, Any)
        )
        values: dict[str, object] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, ScalarNode) or key_node.tag == f"{_TAG}merge":
                self._refuse(line, "a key must be a plain word.", "Write the keys out.")
            key: str = key_node.value
            if fields or get_origin(key_type) is Literal:
                key = key.lower().replace("-", "_")
                known = fields or get_args(key_type)
                if key not in known:
                    self._refuse(line, f"unknown key '{key_node.value}'.", suggest(key, known))
            if first := self._lines.get((*place, key)):
                self._refuse(line, f"'{key}' is already set on line {first}.", "Keep one of them.")
            self._lines[*place, key] = line
            value = self._value(value_node, fields.get(key, value_type), (*place, key))
            # A record's key that is left empty takes its default.
            if value is not None or not fields:
                values[key] = value
        return values

    def _scalar(self, node: ScalarNode, choices: list[Any]) -> object:
        text: str = node.value
        line, tag = node.start_mark.line + 1, str(node.tag).removeprefix(_TAG)
        if tag not in ("null", "str", "bool", "int", "float", "timestamp"):
            self._refuse(line, f"the tag '{tag}' is not supported.", "Use a plain value.")
        if tag == "null":
            return None
        if str in choices or Path in choices or tag == "timestamp":
            return text
        if spellings := [v for c in choices if get_origin(c) is Literal for v in get_args(c)]:
            return next((v for v in spellings if str(v).lower() == text.lower()), text)
        meant = _AMBIGUOUS.get(text.lower())
        if meant and not node.style and Any in choices:
            self._refuse(line, f"{text} is ambiguous.", f'Write {meant}, or "{text}" for the word.')
        return self._yaml.constructor.construct_object(node)

    def _written_part(self, location: Place) -> Place:
        """Pydantic's location, less the names that it gives to a union's members."""
        place: Place = ()
        for step in location:
            if (*place, step) in self._lines:
                place = (*place, step)
        return place

    def _refuse_nesting(self, line: int) -> NoReturn:
        limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
        self._refuse(line, f"the file is over the limit of {limits}.", "Simplify it.")

    def _refuse(self, line: int, problem: str, remedy: str = "") -> NoReturn:
        raise InputError(f"{self.path}:{line}: {problem}", remedy)


def _alternatives(annotation: object) -> Iterator[Any]:
    if annotation is JsonValue:
        yield Any
    elif get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    else:
        yield annotation
