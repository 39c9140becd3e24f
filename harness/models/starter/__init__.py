"""`harness init`: a manifest and an adapter that work as they are."""

import re
from pathlib import Path
from string import Template

from harness.errors import InputError

_HERE = Path(__file__).parent


def write_starter(folder: Path, name: str) -> list[Path]:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"'{name}' cannot name a file.", "Use letters, digits, '-', '_' and '.'.")
    # The suffix keeps the file from hiding a library of the model's name.
    module = re.sub(r"\W", "_", name) + "_adapter"
    manifest = Template((_HERE / "manifest.yaml.txt").read_text(encoding="utf-8"))
    files = {
        folder / f"{name}.yaml": manifest.substitute(name=name, module=module),
        folder / f"{module}.py": (_HERE / "adapter.py.txt").read_text(encoding="utf-8"),
    }
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} already exists.", "Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    return list(files)
