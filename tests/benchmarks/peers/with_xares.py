"""X-ARES with its default settings, on the last state."""

import csv
import os
from pathlib import Path

import torch
from transformers import Wav2Vec2Model
from xares.audiowebdataset import write_audio_tar
from xares.task import TaskConfig, XaresTask


class Encoder(torch.nn.Module):
    output_dim, sampling_rate, hop_size_in_ms = 768, 16_000, 20

    def __init__(self):
        super().__init__()
        self.model = Wav2Vec2Model.from_pretrained(os.environ["MODEL"]).eval()

    def forward(self, audio):
        return self.model(torch.nn.functional.layer_norm(audio, audio.shape[1:])).last_hidden_state


table, shards = Path(os.environ["DIGITS"]), Path("env", "digits")
shards.mkdir(parents=True)
rows = list(csv.DictReader(table.read_text().splitlines()))
for split in ("train", "dev", "test"):
    paths, labels = zip(
        *((str(table.parent / row["path"]), row["label"]) for row in rows if row["split"] == split),
        strict=True,
    )
    write_audio_tar(paths, labels, str(shards / f"{split}*.tar"), num_shards=4)
(shards / ".audio_tar_ready").touch()

config = TaskConfig(
    name="digits",
    private=True,
    encoder=Encoder(),
    valid_split="dev",
    output_dim=10,
    label_processor=lambda row: int(row["label"]),
    num_encoder_workers=0,
    torch_num_threads=torch.get_num_threads(),
)
(linear, _), (neighbours, _) = XaresTask(config).run()
print(max(linear, neighbours))
