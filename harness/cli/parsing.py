"""Turns the options as they were typed into what the pipeline takes."""

import re
from pathlib import Path

from harness.basics.paths import user_path
from harness.cli.options import ExecutorName
from harness.errors import InputError, suggest
from harness.jobs.slurm import SlurmOptions
from harness.models.targets import Target, missing_file
from harness.pipeline.plan import COST_SUITE, Rejected, read_targets, require_one_usable
from harness.results.run import Settings
from harness.tasks.benchmark import PAPER_TASKS


def parse_data(pairs: list[str] | None) -> dict[str, Path]:
    if not pairs:
        return {}
    from harness.corpora.catalogue import CORPUS_NAMES

    folders: dict[str, Path] = {}
    for pair in pairs:
        typed, _, written = pair.partition("=")
        name, folder = typed.strip().lower(), user_path(written)
        if not written:
            raise InputError(f"--data {pair} is not NAME=DIR.", "Write --data librispeech=DIR.")
        if name not in CORPUS_NAMES:
            raise InputError(f"Unknown corpus '{typed}'.", suggest(name, CORPUS_NAMES))
        if name in folders:
            raise InputError(f"--data names {name} twice.", "Give the one folder that holds it.")
        if not folder.is_dir():
            raise InputError(f"--data {name}: {folder} is not a folder.", "Check the path.")
        folders[name] = folder
    return folders


def parse_tasks(lists: list[str] | None) -> list[str]:
    typed = re.findall(r"[^\s,]+", ",".join(lists or []).lower())
    for name in typed:
        if name not in PAPER_TASKS:
            raise InputError(f"Unknown task '{name}'.", suggest(name, PAPER_TASKS))
    return [task for task in PAPER_TASKS if task in typed]


def checked_settings(settings: Settings, anchors: Path | None) -> Settings:
    if not 0 < settings.fraction <= 1:
        raise InputError(
            f"--fraction {settings.fraction:g} is not a share of the training set.",
            "Give a number above 0 and at most 1, such as 0.1 for a tenth.",
        )
    if settings.suite.lower() != COST_SUITE:
        return settings
    for_probes = {
        "--tasks": settings.tasks,
        "--seeds": settings.seeds > 1,
        "--sweep": settings.sweep,
        "--fraction": settings.fraction < 1,
        "--anchors": anchors,
    }
    for option, given in for_probes.items():
        if given:
            raise InputError(
                f"{option} is for probes, and suite cost has none.", "Add --suite quick."
            )
    return settings.model_copy(update={"suite": COST_SUITE})


def parse_targets(
    typed: list[str], checkpoint: Path | None = None, normalize: bool | None = None
) -> list[Target | Rejected]:
    fields: dict[str, object] = {} if normalize is None else {"normalize": normalize}
    if checkpoint:
        if len(typed) > 1:
            raise InputError("--checkpoint belongs to one target.", "Name the files as targets.")
        if not checkpoint.exists():
            raise missing_file(checkpoint, "--checkpoint")
        fields |= {"checkpoint": str(checkpoint.absolute()), "random_weights": False}
    targets = read_targets(typed)
    require_one_usable(targets)
    return [each.with_fields(**fields) if isinstance(each, Target) else each for each in targets]


def slurm_options(executor: ExecutorName, options: SlurmOptions) -> SlurmOptions | None:
    if executor is ExecutorName.SLURM:
        return options
    if options.partition or options.account or options.gpus or options.cpus or options.memory_gb:
        raise InputError(
            "--partition, --account, --gpus, --cpus and --memory are for Slurm.",
            "Add --executor slurm. On this machine, use --device and --jobs.",
        )
    return None
