"""An exported graph in ONNX Runtime, and the check that it gives its probe's own answers."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from harness.contract.audio import SAMPLE_RATE
from harness.contract.cores import usable_cores
from harness.contract.export import INPUT, ONNX_FILE, OUTPUT, check_file
from harness.errors import HarnessError
from harness.pipeline.exports.answers import Scores

# Of the scores' spread. Frames that were stored in float16 account for up to a tenth of it.
_LARGEST_ERROR = 0.01
# Of a score's own size, for a probe whose scores hardly vary.
_ROUNDING = 1e-4
_ONLY_FATAL = 4
_SHARE_OF_MEMORY = 0.75


class Graph:
    """ONNX Runtime's errors have no common class, and would also be printed from C++."""

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = usable_cores(), _ONLY_FATAL
        options.add_session_config_entry("session.use_env_allocators", "1")
        try:
            _limit_memory()
            self._session = onnxruntime.InferenceSession(
                folder / ONNX_FILE, options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise HarnessError(f"ONNX Runtime cannot load the model ({error}).") from error

    def scores(self, samples: Scores) -> Scores:
        audio = f"{len(samples) / SAMPLE_RATE:.3g} s of audio"
        try:
            scores: Scores = self._session.run([OUTPUT], {INPUT: samples[None]})[0][0]
        except Exception as error:
            raise HarnessError(f"ONNX Runtime fails on {audio} ({error}).") from error
        if not (scores.size and np.isfinite(scores).all()):
            raise HarnessError(f"The model gives no finite scores for {audio}.")
        return scores


@cache
def _limit_memory() -> None:
    """Attention over minutes of audio can need more than there is. That must be an error only."""
    most = int(_SHARE_OF_MEMORY * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": most}))


def require_own_answers(folder: Path, checks: int) -> None:
    """Hold the graph in an export job's folder to the answers that lie beside it."""
    graph, clips = Graph(folder), [dict(np.load(folder / check_file(n))) for n in range(checks)]
    spread = np.concatenate([clip[OUTPUT].ravel() for clip in clips]).std()
    for clip in clips:
        found, own = graph.scores(clip[INPUT][0]), clip[OUTPUT][0]
        allowed = _LARGEST_ERROR * spread + _ROUNDING * np.abs(own).max()
        if found.shape != own.shape or np.sqrt(np.square(found - own).mean(-1)).max() > allowed:
            raise HarnessError(
                "ONNX Runtime's scores are not the probe's own for "
                f"{clip[INPUT].size / SAMPLE_RATE:.3g} s of audio.",
                "The model must draw no random numbers, and take the same steps at every length.",
            )
