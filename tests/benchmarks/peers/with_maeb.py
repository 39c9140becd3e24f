"""MAEB's own task and wrapper, with their default settings, on the last state."""

import os
from pathlib import Path

import mteb
from datasets import Audio, Dataset, DatasetDict
from mteb.models.model_implementations.wav2vec2_models import Wav2Vec2AudioWrapper

table = Path(os.environ["DIGITS"])
rows = Dataset.from_csv(str(table), cache_dir="cache")
rows = rows.add_column("audio", [{"path": str(table.parent / path)} for path in rows["path"]])
splits = DatasetDict(
    {name: rows.filter(name.__eq__, input_columns="split") for name in ("train", "test")}
)
task = mteb.get_task("FSDD")
task.dataset, task.data_loaded = splits.cast_column("audio", Audio()), True

model = Wav2Vec2AudioWrapper(os.environ["MODEL"], revision="main")
model.mteb_model_meta = mteb.get_model_meta("facebook/wav2vec2-base-960h")
print(mteb.evaluate(model, task, cache=None).task_results[0].get_score())
