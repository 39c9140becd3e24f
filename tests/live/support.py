"""A small encoder, and a small dataset that it can tell apart."""

import random
import wave

import numpy as np
import torch
from torch import nn


class Encoder(nn.Module):
    """As a model in training does, it has running statistics and dropout, and draws in any mode."""

    def __init__(self, width=16):
        super().__init__()
        self.front, self.norm = nn.Conv1d(1, width, 400, 320), nn.BatchNorm1d(width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 2, 2 * width, batch_first=True) for _ in range(2)
        )

    def forward(self, waveform):
        dithered = waveform + 1e-3 * torch.randn_like(waveform)
        states = [self.norm(self.front(dithered[:, None]).abs()).mT]
        for block in self.blocks:
            if min(random.random(), np.random.random()) > 0.1 or not self.training:
                states.append(block(states[-1]))
        return states


def build(checkpoint):
    model = Encoder()
    model.load_state_dict(torch.load(checkpoint))
    return model


def write_tones(folder, clips=48, seconds=0.3):
    """Returns the table of three pitches in noise."""
    (folder / "tones").mkdir()
    generator, rows = np.random.default_rng(0), ["path,label"]
    for number in range(clips):
        times = np.arange(int(16_000 * seconds) + 37 * (number % 5)) / 16_000
        tone = np.sin(2 * np.pi * (300 + 170 * (number % 3)) * times)
        with wave.open(str(folder / "tones" / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes((3000 * tone + 2000 * generator.normal(size=len(times))).astype("<i2"))
        rows.append(f"tones/{number}.wav,{('low', 'middle', 'high')[number % 3]}")
    (folder / "labels.csv").write_text("\n".join(rows) + "\n")
    return folder / "labels.csv"
