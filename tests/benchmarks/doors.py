"""Every feature as a command, through the API, and with its jobs in Docker."""

import os
from contextlib import closing
from functools import partial
from unittest.mock import patch

from harness.contract.base import Job
from harness.environments.families import Family
from harness.jobs.execute import Executor
from harness.jobs.servers import Servers
from harness.pipeline.request import flag
from harness.runtimes.docker.runtime import DockerRuntime
from tests.benchmarks.measure import PYTHON, Sample, measured, race, summary
from tests.benchmarks.recordings import write_clips
from tests.end_to_end.support import HEARS, VENV, write_model
from tests.support import WAV2VEC2_960H, hub_folder

MODEL = "wav2vec2-960h"


def _api(bench, verb, target, **options):
    return bench.command(
        [PYTHON, "-c", f"import harness; harness.{verb}({target!r}, **{options})"], {}
    )


def _row(bench, title, **ways):
    """Only times, since a container is no child process, whose memory could be read."""
    turns = bench.turns(*ways.values())
    times = [summary([Sample(sample.seconds, 0) for sample in way]) for way in turns]
    return [title, times[0], "; ".join(map("{}: {}".format, list(ways)[1:], times[1:])), ""]


def doors(bench):
    hub_folder(*WAV2VEC2_960H)
    clips, run = write_clips(bench, 60, 0.5, 1.5), bench.new_folder()
    dataset, needed = f"when={clips}", ("build", "wav2vec2", MODEL, "fbank", "probes")
    bench.harness(*needed, "--runtime=docker", **bench.docker)
    bench.harness(*needed, *VENV)
    bench.harness("run", MODEL, "--dataset", dataset, "--out", run, *VENV)

    def through(door, runtime, verb, target, options):
        bench.empty_store()
        options = {**options, "runtime": runtime, "out": str(bench.new_folder())}
        if door == "API":
            return _api(bench, verb, target, **options)
        flags = (f"{flag(name)}={value}" for name, value in options.items())
        return bench.harness(verb, target, *flags, **bench.docker)

    the_32 = f"librispeech={bench.data / 'LibriSpeech'}"
    for title, *work in (
        ("`profile`, Base", "profile", "wav2vec2", {}),
        ("`run`, Base, the 32 utterances", "run", MODEL, {"data": the_32}),
        ("`features`, 60 clips of 1 s", "features", MODEL, {"audio": str(clips)}),
        ("`run --dataset` on them", "run", MODEL, {"dataset": dataset}),
        (
            "`screen` of three depths on them",
            "screen",
            MODEL,
            {"dataset": dataset, "depth": "4,8,12"},
        ),
        ("`reproduce` of that `run`", "reproduce", str(run), {"dataset": dataset}),
    ):
        yield _row(
            bench,
            title,
            command=partial(through, "command", "venv", *work),
            API=partial(through, "API", "venv", *work),
            Docker=partial(through, "command", "docker", *work),
        )


def saved_runs(bench):
    folder, run = bench.new_folder(), bench.new_folder()
    models = [
        write_model(folder, f"m{n}", in_forward=HEARS.replace("96", str(n))) for n in range(60, 80)
    ]
    dataset = f"--dataset=when={write_clips(bench, 2000, 0.3, 0.5)}"
    bench.harness("run", *models, dataset, "--out", run, *VENV)
    for title, verb, function in (
        ("`verify` of 20 models on 2,000 clips", "verify", "verify"),
        ("`report` of that run", "report", "render"),
        ("`compare` of it", "compare", "compare"),
    ):
        yield _row(
            bench,
            title,
            command=partial(bench.harness, verb, run),
            API=partial(_api, bench, function, str(run)),
        )


def start_up(bench):
    unchanged = ("profile", "wav2vec2", *VENV)
    bench.harness(*unchanged)
    yield from race(bench, "an unchanged `profile`", lambda: bench.harness(*unchanged))
    yield from race(bench, "`--help`", lambda: bench.harness("--help"))


def job_start(bench):
    """The job only imports torch, and describes its environment."""
    family, job = Family.bundled("probes"), Job(stage="device")

    def start(runtime, servers=None):
        runtime.build(family)
        executor = Executor(bench.store, runtime, force=True, servers=servers)
        return measured(partial(executor.run, job, family, model="-", label="start"))

    def later(runtime):
        with closing(Servers()) as servers:
            return [start(runtime, servers) for _ in range(2)][-1]

    with patch.dict(os.environ, bench.docker):
        docker = DockerRuntime(bench.store, bench.docker["HARNESS_BASE_IMAGE"])
        for title, work in (("a family's first job's start", start), ("a later job's", later)):
            yield _row(
                bench, title, venv=partial(work, bench.runtime), Docker=partial(work, docker)
            )
