"""What a user asks for. Each field is an option of the command and a keyword of the API."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

from harness.basics.paths import user_path
from harness.corpora.datasets.dataset import TypedColumns
from harness.errors import InputError, suggest

PathLike = str | Path
# By name, or as typed: NAME=PATH.
NamedPaths = Mapping[str, PathLike] | Sequence[str] | None

_FACTORS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
_CHOICES = {
    "runtime": ("auto", "docker", "apptainer", "venv", "current"),
    "variant": ("auto", "cpu", "cuda"),
    "executor": ("local", "slurm"),
}
_RANGES = {
    **dict.fromkeys(["jobs", "stall_timeout", "cpus", "memory", "time", "keep"], (1, math.inf)),
    **dict.fromkeys(["gpus", "rank_utterances"], (0, math.inf)),
    "seed": (0, 2**31),
    "seeds": (1, 100),
}


class Module(Protocol):
    """A torch.nn.Module, told without importing torch."""

    def named_modules(self) -> Any: ...


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Where and how jobs run. No figure depends on it, beyond a device's rounding."""

    runtime: str = "auto"
    variant: str = "auto"
    base_image: str | None = None
    device: str = "auto"
    jobs: int | None = None
    stall_timeout: float = 1800
    # Whether to show progress, as the command always does.
    verbose: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in _CHOICES and value.lower() not in _CHOICES[name]:
                raise InputError(f"Unknown {name} '{value}'.", suggest(value, _CHOICES[name]))
            if name in _RANGES and value is not None:
                low, high = _RANGES[name]
                if not low <= value <= high:
                    most = f" and at most {high}" * (high < math.inf)
                    raise InputError(f"{flag(name)} is {value}.", f"Give at least {low}{most}.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Machine):
    checkpoint: PathLike | None = None
    normalize: bool | None = None
    depth: int | str | Sequence[int | str] | None = None
    unpadded: bool = False
    force: bool = False
    tf32: bool = False
    tuned_kernels: bool = True

    @property
    def depths(self) -> list[int]:
        typed = _words(self.depth)
        if wrong := [word for word in typed if not (word.isdecimal() and int(word) > 0)]:
            raise InputError(f"--depth {wrong[0]} is no number of blocks.", "Write --depth 4,8,12.")
        return sorted(set(map(int, typed)))


@dataclass(frozen=True)
class _OfTargets:
    # `run`, `profile` and `features` take a module.
    targets: PathLike | Sequence[PathLike] | Module

    @property
    def is_live(self) -> bool:
        return hasattr(self.targets, "named_modules")

    @property
    def typed_targets(self) -> list[str]:
        targets = [self.targets] if isinstance(self.targets, str | Path) else self.targets
        if not isinstance(targets, Sequence) or not all(isinstance(t, str | Path) for t in targets):
            raise InputError(
                "A target is a name or a path. `run`, `profile` and `features` take one module.",
                "Wrap your model in an adapter: `harness init NAME` starts one.",
            )
        if not targets:
            raise InputError("There is no target.", "Name at least one model.")
        return list(map(str, targets))


@dataclass(frozen=True, kw_only=True)
class FeaturesRequest(ModelOptions, _OfTargets):
    audio: PathLike
    out: PathLike | None = None


@dataclass(frozen=True, kw_only=True)
class _Inputs:
    data: NamedPaths = None
    audio: PathLike | None = None

    @property
    def corpora(self) -> dict[str, Path]:
        if not self.data:
            return {}
        from harness.corpora.catalogue import CORPUS_NAMES

        folders = {name.lower(): path for name, path in named_paths("data", self.data).items()}
        for name, folder in folders.items():
            if name not in CORPUS_NAMES:
                raise InputError(f"Unknown corpus '{name}'.", suggest(name, CORPUS_NAMES))
            if not folder.is_dir():
                raise InputError(f"--data {name}: {folder} is not a folder.", "Check the path.")
        return folders


@dataclass(frozen=True, kw_only=True)
class _Output:
    out: PathLike | None = None
    # The command differs from the API in these two: without `out` it saves under runs/, and if
    # no target succeeded it reports that and does not raise it.
    always_save: bool = False
    check: bool = True


@dataclass(frozen=True, kw_only=True)
class ProfileRequest(ModelOptions, _Output, _Inputs, _OfTargets):
    include_private: bool = False
    latency: bool = False
    strict: bool = False
    archive: bool = False
    with_image: bool = False

    @property
    def is_archived(self) -> bool:
        return self.archive or self.with_image


@dataclass(frozen=True, kw_only=True)
class Request(ProfileRequest):
    """The whole of what a run is asked. Every other request is turned into one."""

    suite: PathLike | None = None
    dataset: NamedPaths = None
    column: TypedColumns = None
    audio_root: PathLike | None = None
    by: str | None = None
    predictions: PathLike | None = None
    max_macs: int | float | str | None = None
    bfloat16: bool = True
    tasks: str | Sequence[str] | None = None
    seed: int = 1337
    seeds: int = 1
    sweep: bool = False
    fraction: float = 1.0
    anchors: PathLike | None = None
    evict: bool = False
    export: PathLike | None = None
    executor: str = "local"
    partition: str | None = None
    account: str | None = None
    gpus: int = 0
    cpus: int | None = None
    memory: int | None = None
    time: int = 240

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.fraction <= 1:
            raise InputError(
                f"--fraction {self.fraction:g} is not a share of the training set.",
                "Give a number above 0 and at most 1, such as 0.1 for a tenth.",
            )
        if not self.on_slurm and any(
            [self.partition, self.account, self.gpus, self.cpus, self.memory]
        ):
            raise InputError(
                "--partition, --account, --gpus, --cpus and --memory are for Slurm.",
                "Add --executor slurm. On this machine, use --device and --jobs.",
            )
        if self.demands_gpu and self.variant.lower() == "cpu":
            raise InputError("--variant cpu cannot use a GPU.", "Leave one of the two out.")

    @property
    def budget(self) -> int | None:
        """In MACs a clip."""
        if self.max_macs is None:
            return None
        if not 1 <= (macs := quantity("max_macs", self.max_macs)) < math.inf:
            raise InputError(f"--max-macs is {self.max_macs}.", "Give an amount, such as 10G.")
        return round(macs)

    @property
    def demands_gpu(self) -> bool:
        return self.device.startswith("cuda") or self.gpus > 0

    @property
    def on_slurm(self) -> bool:
        return self.executor.lower() == "slurm"

    @property
    def task_names(self) -> list[str]:
        """With no suite named, the user's own datasets are all that is wanted."""
        return _words(self.tasks) or ([] if self.suite else list(self.datasets))

    @property
    def datasets(self) -> dict[str, Path]:
        return {
            name: path.absolute() for name, path in named_paths("dataset", self.dataset).items()
        }


@dataclass(frozen=True, kw_only=True)
class ScreenRequest(Request):
    disk: int | float | str | None = None
    keep: int = 3
    finalists: PathLike | None = None
    rank_utterances: int = 0
    watch: bool = False
    tensorboard: PathLike | None = None


@dataclass(frozen=True)
class _OfRun:
    run: PathLike


@dataclass(frozen=True, kw_only=True)
class ReproduceRequest(Machine, _Output, _Inputs, _OfRun):
    dataset: NamedPaths = None
    column: TypedColumns = None
    audio_root: PathLike | None = None
    checkpoints: PathLike | None = None
    # Or a function that is shown the code that came with the run, and decides.
    trust: bool | Callable[[list[str]], bool] = False


def as_request(given: object, **changes: Any) -> Request:
    """With those of another request's options that a run has."""
    known = {field.name for field in fields(Request)}
    return Request(
        **{name: value for name, value in vars(given).items() if name in known} | changes
    )


def quantity(option: str, typed: int | float | str | None) -> float:
    """1.5e12, 1500G, 20 GB or 1,500,000. Without one there is no limit."""
    if not isinstance(typed, str):
        return math.inf if typed is None else typed
    number = r"\d{1,3}(?:,\d{3}){2,}|\d+\.?\d*(?:E\+?\d{1,2})?"
    found = re.fullmatch(rf"({number}) ?([KMGTP]?)(?:B|MACS?)?", typed.upper())
    if not found:
        raise InputError(
            f"{flag(option)} '{typed}' is not an amount.", "Write it as 500G, 20GB or 1.5e12."
        )
    return round(float(found[1].replace(",", "")) * _FACTORS[found[2]])


def _words(typed: int | str | Sequence[int | str] | None) -> list[str]:
    parts = [] if typed is None else [typed] if isinstance(typed, int | str) else typed
    return re.findall(r"[^\s,]+", ",".join(map(str, parts)))


def named_paths(option: str, given: NamedPaths) -> dict[str, Path]:
    if isinstance(given, Mapping):
        given = [f"{name}={path}" for name, path in given.items()]
    paths: dict[str, Path] = {}
    for pair in [given] if isinstance(given, str) else given or []:
        name, _, written = str(pair).partition("=")
        if not written:
            example = "librispeech=DIR" if option == "data" else "emotion=table.csv"
            raise InputError(f"--{option} {pair} is not NAME=PATH.", f"Write --{option} {example}.")
        if name.strip().casefold() in map(str.casefold, paths):
            raise InputError(f"--{option} names {name} twice.", "Give each name once.")
        paths[name.strip()] = user_path(written)
    return paths
