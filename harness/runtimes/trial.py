"""Tries a runtime and a GPU for real, with the options of a job, before anything is built."""

from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

from harness.contract.base import Record
from harness.errors import HarnessError
from harness.runtimes.base import Launch, Runtime
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import Store

PATIENCE_SECONDS = 60

_COPY_INPUT = "import shutil, sys; shutil.copyfile(sys.argv[1], 'answer')"
# The driver's own library needs no torch. Its attributes 75 and 76 are the compute capability.
_ASK_DRIVER = """
import ctypes, json, platform, sys
driver = ctypes.CDLL("libcuda.so.1")
if error := driver.cuInit(0):
    sys.exit(f"NVIDIA's driver answered with CUDA error {error}")

def ask(function, *arguments):
    answer = ctypes.c_int()
    function(ctypes.byref(answer), *arguments)
    return answer.value

card = ask(driver.cuDeviceGet, 0)
with open("answer", "w") as file:
    json.dump({
        "cuda": ask(driver.cuDriverGetVersion) // 1000,
        "capability": [ask(driver.cuDeviceGetAttribute, part, card) for part in (75, 76)],
        "architecture": platform.machine(),
    }, file)
"""


class Card(Record):
    """A GPU as a job would see it."""

    # The newest major release of CUDA that its driver runs.
    cuda: int
    capability: tuple[int, int]
    architecture: str


def try_runtime(runtime: Runtime, store: Store) -> None:
    """Raises unless a command starts, reads from the store and writes to it."""
    remedy = "`harness doctor` lists the runtimes that work here: choose one with --runtime."
    _answer_of(_COPY_INPUT, runtime, store, None, "A trial job failed", remedy)


def try_gpu(runtime: Runtime, store: Store, gpu: str) -> Card:
    failure = f"The GPU cannot be reached from the {runtime.name} runtime"
    remedy = "Check NVIDIA's driver, and for Docker its container toolkit. Or use --device cpu."
    return Card.model_validate_json(_answer_of(_ASK_DRIVER, runtime, store, gpu, failure, remedy))


def _answer_of(
    code: str, runtime: Runtime, store: Store, gpu: str | None, failure: str, remedy: str
) -> bytes:
    store.root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".trial-", dir=store.root) as scratch:
        given, folder = (utf8_path(Path(scratch, name)) for name in ("input", "job"))
        given.touch()
        folder.mkdir()
        launch = Launch(["-I", "-c", code, str(given)], {}, [given], folder, gpu)
        with runtime.start_bare(launch) as process:
            watchdog = Timer(PATIENCE_SECONDS, process.kill)
            watchdog.start()
            try:
                said = [line.strip() for line in process.lines() if line.strip()]
                status = process.wait().status
            finally:
                watchdog.cancel()
        if status or not (folder / "answer").exists():
            why = said[-1] if said else f"it ended with status {status} and wrote nothing"
            raise HarnessError(f"{failure}: {why.rstrip('.')}.", remedy)
        return (folder / "answer").read_bytes()
