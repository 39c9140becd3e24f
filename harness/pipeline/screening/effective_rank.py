"""Measures a screened checkpoint's effective rank, on request."""

import json
from pathlib import Path

import numpy as np

from harness.analysis.effective_rank import effective_ranks
from harness.basics.bundled import package_files
from harness.basics.hashing import files_digest, value_digest
from harness.contract.base import Input
from harness.contract.features import POOLED_FILE
from harness.jobs.execute import Executor
from harness.pipeline.evaluation import Evaluation, on_machine
from harness.pipeline.plan import Plan

_RANKS_FILE = "ranks.json"


def measure_rank(plan: Plan, audio: Input, evaluation: Evaluation, executor: Executor) -> None:
    model, store = evaluation.model, executor.store
    job = on_machine(evaluation.extract_job(plan, model.spec, audio, "pooled"), executor)
    key = executor.key(job, model.family)

    def fill(folder: Path) -> None:
        with store.hold(job.stage, key):
            pooled, features = evaluation.extract(executor, job, "extract-rank")
            frames = np.array([each.frames for each in pooled.utterances])
            ranks = effective_ranks(np.load(features / POOLED_FILE) * frames[:, None, None])
            (folder / _RANKS_FILE).write_text(json.dumps(ranks), encoding="utf-8")
            store.remove(job.stage, key)

    code = files_digest(package_files("**/effective_rank.py"))
    entry = store.ensure("ranks", value_digest([key, code]), fill, made_by=executor.made_by)
    evaluation.note_screening(effective_rank=json.loads((entry.path / _RANKS_FILE).read_bytes()))
