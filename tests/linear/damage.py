"""Writes copies of wav2vec2-960h with Gaussian noise on their weights, whose order is known.

    python -m tests.linear.damage FOLDER 10 15 20 30

The noise is a percentage of each weight matrix's standard deviation. Every copy gets the same
draw, scaled. `harness run FOLDER/noise-10 ...` takes them.
"""

import argparse
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from tests.support import WAV2VEC2_960H, hub_folder

WEIGHTS = "model.safetensors"


def write_damaged(source, folder, percent, seed):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("config.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, folder / name)
    generator = torch.Generator().manual_seed(seed)
    weights = load_file(source / WEIGHTS)
    for _, weight in sorted(weights.items()):
        if weight.dim() > 1:
            weight += percent / 100 * weight.std() * torch.randn(weight.shape, generator=generator)
    save_file(weights, folder / WEIGHTS, metadata={"format": "pt"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("percent", type=float, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for percent in arguments.percent:
        copy = arguments.folder / f"noise-{percent:02g}"
        write_damaged(hub_folder(*WAV2VEC2_960H), copy, percent, arguments.seed)
