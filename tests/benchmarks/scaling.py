"""Ten times the usual size beside the usual size: time may grow tenfold, and memory not at all."""

import shutil

import soundfile

from tests.benchmarks.measure import Race
from tests.end_to_end.support import VENV, write_model
from tests.support import WHISPER_TINY, hub_folder


def _race(bench, title, run, usual):
    return Race(title, lambda: run(usual), lambda: run(10 * usual)).run(bench.repeats)


def many_utterances(bench):
    hub_folder(*WHISPER_TINY)
    folders = {copies: bench.new_folder() for copies in (1, 10)}
    for file in (bench.data / "LibriSpeech").rglob("*.flac"):
        samples, rate = soundfile.read(file)
        for copies, folder in folders.items():
            for copy in range(copies):  # No two are alike, even in length.
                soundfile.write(folder / f"{file.stem}-{copy}.flac", samples[400 * copy :], rate)

    def run(copies):
        shutil.rmtree(bench.store.root / "audio", ignore_errors=True)
        return bench.harness("run", "whisper-tiny", "--audio", folders[copies], "--force", *VENV)

    yield _race(bench, "32 utterances, then 320", run, 1)


def many_manifests(bench):
    folder = bench.new_folder()
    manifests = [write_model(folder, f"m{number}", width=16 + number) for number in range(150)]

    def run(number):
        return bench.harness("profile", *manifests[:number], "--force", *VENV)

    yield Race("one small model, then forty", lambda: run(1), lambda: run(40)).run(bench.repeats)
    yield _race(bench, "15 manifests, then 150", run, 15)
