"""A usual size beside a far larger one: time may grow in proportion, and memory not at all."""

from tests.benchmarks.measure import race
from tests.benchmarks.recordings import write_clips
from tests.end_to_end.support import VENV, write_model
from tests.support import WAV2VEC2_960H, hub_folder


def many_rows(bench):
    hub_folder(*WAV2VEC2_960H)
    few, many = (write_clips(bench, count, 0.3, 0.5) for count in (500, 5000))

    def run(folder):
        bench.empty_store()
        return bench.harness("run", "wav2vec2-960h", f"--dataset=when={folder}", *VENV)

    title = "`run --dataset` on 500 clips of 0.4 s, Base"
    yield from race(bench, title, lambda: run(few), ("5,000 clips", lambda: run(many)))


def many_manifests(bench):
    folder = bench.new_folder()
    manifests = [write_model(folder, f"m{number}", width=16 + number) for number in range(150)]
    bench.harness("build", manifests[0], *VENV)

    def run(number):
        return bench.harness("profile", *manifests[:number], "--force", *VENV)

    yield from race(
        bench,
        "`profile` of one small adapter",
        lambda: run(1),
        ("40 of them", lambda: run(40)),
        ("150 of them", lambda: run(150)),
    )
