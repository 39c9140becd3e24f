"""The checkpoints that a training run left in a folder, in the order in which it made them."""

import math
import re
from pathlib import Path

from harness.contract.model_folder import CONFIG, PEFT_CONFIG

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt")
HUGGING_FACE_WEIGHTS = re.compile(r"(adapter_|pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)")
_TRAINER_CHECKPOINT = re.compile(r"checkpoint-\d+")
# Saved beside the weights, to resume from.
_TRAINING_STATE = re.compile(r"(optimizer|scheduler|scaler|rng_state)(_\d+)?\.pth?")
_STEP = re.compile(r"(?i)(?:[-_=.]|^|step|iter|update|epoch|checkpoint|ckpt)(\d+)(k?)$")
_NUMBER = r"(\d+)(k(?![a-z]))?"


def checkpoints_in(folder: Path) -> list[Path] | None:
    """None if the folder is itself one model, or at least is meant as one."""
    entries = [each for each in folder.iterdir() if not each.name.startswith((".", "tmp-"))]
    models = [each for each in entries if each.is_dir() and _is_model(each)]
    if _has_weights(folder):
        # A Trainer saves its final model around its checkpoints.
        steps = [each for each in models if _TRAINER_CHECKPOINT.fullmatch(each.name)]
        return [*_in_training_order(steps), folder] if steps else None
    files = [
        each
        for each in entries
        if each.suffix.lower() in CHECKPOINT_SUFFIXES
        and each.is_file()
        and not _TRAINING_STATE.fullmatch(each.name)
    ]
    if models or files:
        return _in_training_order(models + files)
    if (folder / "checkpoints").is_dir():
        return checkpoints_in(folder / "checkpoints")
    return None if _is_model(folder) else []


def training_step(name: str) -> int | None:
    """The number that ends a checkpoint's name, as in checkpoint_12_400000 or step-50k."""
    found = _STEP.search(name)
    return int(found[1]) * (1000 if found[2] else 1) if found else None


def _has_weights(folder: Path) -> bool:
    return any(HUGGING_FACE_WEIGHTS.fullmatch(file.name) for file in folder.glob("*"))


def _is_model(folder: Path) -> bool:
    is_configured = any((folder / name).is_file() for name in (CONFIG, PEFT_CONFIG))
    # A Trainer writes the configuration first, and may not have got to the weights yet.
    return _has_weights(folder) or (
        is_configured and not _TRAINER_CHECKPOINT.fullmatch(folder.name)
    )


def _in_training_order(paths: list[Path]) -> list[Path]:
    """By the numbers in their names. Those with none, such as `best` and `last`, come after."""

    def place(path: Path) -> tuple[list[float], str]:
        name = path.name.lower()
        # A loss in the name must not decide.
        numbers = re.findall(rf"(?:epoch|step|iter|update)s?[-_=]?{_NUMBER}", name)
        values = [
            int(digits) * (1000 if thousands else 1)
            for digits, thousands in numbers or re.findall(_NUMBER, name)
        ]
        # fairseq's checkpoint3 ends the epoch in which checkpoint_3_500 lies.
        return [*values, math.inf], name

    return sorted(paths, key=place)
