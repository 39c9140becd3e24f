"""The folders in which an adapter runs: a copy of its files, and links to its checkpoint's."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.contract.model import MOST_FOLDERS_UP, Adapter, Checkpoint
from harness.worker.upstreams.watch import Watch


class Workspace:
    """Whatever the adapter writes here is thrown away."""

    def __init__(self, adapter: Adapter, checkpoint: Checkpoint | None) -> None:
        self._scratch = TemporaryDirectory(prefix="adapter-", ignore_cleanup_errors=True)
        # Nested, so that a path that goes up with `..` is still known for the user's.
        self.folder, self.checkpoint_folder = (
            Path(self._scratch.name, name, *["_"] * MOST_FOLDERS_UP).resolve()
            for name in ("adapter", "checkpoint")
        )
        given = []
        for file in filter(Path.is_file, adapter.folder.path.rglob("*")):
            copy = self.folder / file.relative_to(adapter.folder.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            given.append(shutil.copyfile(file, copy))
        self.checkpoint: Path | None = None
        self.checkpoint_files: list[Path] = []
        if checkpoint and (checkpoint.file or checkpoint.folder):
            self._link(checkpoint)
        self.watch = Watch(self.folder, self.checkpoint_folder, [*given, *self.checkpoint_files])

    def _link(self, checkpoint: Checkpoint) -> None:
        name = checkpoint.name or (checkpoint.file.path.name if checkpoint.file else "checkpoint")
        self.checkpoint = self.checkpoint_folder / name
        self.checkpoint_folder.mkdir(parents=True)
        inside = {f"{name}/{inner}": file for inner, file in checkpoint.folder.items()}
        own = {name: checkpoint.file} if checkpoint.file else inside
        for place, file in {**checkpoint.beside, **own}.items():
            link = (self.checkpoint_folder / place).resolve()
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file.path)
            self.checkpoint_files += [link, file.path]


_made: dict[str, Workspace] = {}


def workspace_for(adapter: Adapter, checkpoint: Checkpoint | None) -> Workspace:
    """One a process, since the modules that a first build imported stay loaded from it."""
    if (key := repr((adapter, checkpoint))) not in _made:
        _made[key] = Workspace(adapter, checkpoint)
    return _made[key]
