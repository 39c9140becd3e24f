"""Keeps any text from being read as markup, as a formula or as a terminal's command."""

import re

# Control characters but tab and line feed, and those that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_MARKDOWN = re.compile(
    r"""[\\`*\[\]<>|&~$#@]
    | (?<![a-zA-Z0-9])_ | _(?![a-zA-Z0-9])  # inside a word it is no emphasis
    | ^[-+=]                                # a list or a rule
    | :(?=//|[\w+-]+:) | (?<=www)\.         # links and emoji without brackets
    """,
    re.VERBOSE | re.IGNORECASE,
)

_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "#$%&_{}"},
        # After \\ or a rule, these would be read as its argument.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≥": r"$\geq$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
    }
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def spreadsheet(text: str) -> str:
    # Other spaces within it stay, since they may be part of a file's name.
    line = re.sub("[\t\n]", " ", printable(text)).strip()
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line
