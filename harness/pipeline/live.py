"""A torch module that lives in the caller's process, as a model of a run like any other."""

import atexit
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.archive.run import Run
from harness.basics.hashing import value_digest
from harness.basics.terminal import progress_bar
from harness.contract.base import ENVIRONMENT_FILE, Job
from harness.contract.environment import WorkerEnvironment
from harness.contract.model import ModelSpec
from harness.contract.probes import TaskJob
from harness.environments.families import Family
from harness.errors import InputError
from harness.jobs.execute import Executor
from harness.jobs.servers import Servers
from harness.models.manifest import Manifest
from harness.models.model import Model
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.features import Features, features_of, run_request
from harness.pipeline.plan import Plan, outline
from harness.pipeline.remembered_inputs import with_remembered_inputs
from harness.pipeline.request import FeaturesRequest, Request, flag
from harness.pipeline.resolution import baseline
from harness.pipeline.run import dispatching, evaluate_all
from harness.pipeline.save import finish
from harness.results.run import LIVE_RUNTIME, Build, Environment

_FAMILY = Family(LIVE_RUNTIME, Path(), b"# Nothing pinned a live module's packages.\n")
# Each needs a model that a worker can build.
_REFUSED = ("checkpoint", "depth", "latency", "executor", "with_image", "export", "unpadded")

# By process and store. They last, so that no later call waits for torch to be imported.
_servers: dict[tuple[int, Path], Servers] = {}


def run_live(verb: str, request: Request) -> Run:
    with _ready(verb, request) as (plan, live, dispatcher, executor), executor.one_off:
        zero = map(Evaluation, baseline([live.model], plan, executor.store))
        return finish(evaluate_all([live, *zero], plan, dispatcher), plan, executor)


def features_live(request: FeaturesRequest) -> Features:
    with (
        _ready("run", run_request(request)) as (plan, live, dispatcher, executor),
        executor.one_off,
    ):
        features = features_of(live, plan, request, dispatcher)
        if not request.out:  # They are read from the store, and go when nobody can ask for them.
            weakref.finalize(features, executor.one_off.pop_all().close)
        return features


@contextmanager
def _ready(
    verb: str, request: Request
) -> Iterator[tuple[Plan, Evaluation, Dispatcher, "_LiveExecutor"]]:
    from harness.worker.live.copy import unwrapped

    for option in _REFUSED:
        if getattr(request, option, None) != getattr(Request, option, None):
            raise InputError(
                f"{flag(option)} does not apply to a live module.",
                "Leave it out, or save the model and name it in a manifest.",
            )
    module: Any = request.targets
    name = type(unwrapped(module)).__name__
    named = replace(request, targets=name)
    chosen = replace(
        named,
        runtime="current" if request.runtime.lower() == "auto" else request.runtime,
        # For the other jobs. Training has the cards.
        device="cpu" if request.device == "auto" else request.device,
        jobs=None,
        evict=True,
        bfloat16=False,
    )
    asked = outline(verb, chosen, named)
    manifest = Manifest(
        name=name, family=LIVE_RUNTIME, architecture={}, normalize=request.normalize
    )
    model = Model(manifest, _FAMILY, ModelSpec(family=LIVE_RUNTIME, normalize=request.normalize))
    with dispatching(chosen) as dispatcher:
        usual = replace(dispatcher.executor, servers=_lasting(dispatcher.executor.store.root))
        executor = dispatcher.executor = _LiveExecutor(**vars(usual), module=module)
        plan = with_remembered_inputs(asked, executor.store)
        yield plan, _Live(model), dispatcher, executor


class _Live(Evaluation):
    def _why_no_weights(self) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class _LiveExecutor(Executor):
    """Does the module's own jobs in this thread, under keys that no other run has."""

    module: Any
    # Leaving it deletes every entry that follows from the module.
    one_off: ExitStack = field(default_factory=ExitStack)
    own_keys: set[str] = field(default_factory=set)

    def key(self, job: Job, family: Family) -> str:
        if family == _FAMILY:
            key = value_digest([self.run_id, job.model_dump_json()])
        else:
            key = super().key(job, family)
        reads_it = isinstance(job, TaskJob) and job.features.sha256 in self.own_keys
        if (family == _FAMILY or reads_it) and key not in self.own_keys:
            self.own_keys.add(key)
            self.one_off.callback(self.store.forget, job.stage, key)
        return key

    def _launch(self, job: Job, family: Family, folder: Path, title: str) -> None:
        from harness.worker.live.jobs import do_job

        if family != _FAMILY:
            super()._launch(job, family, folder, title)
            return
        with progress_bar(title) as update:
            do_job(self.module, job, folder, lambda _, done, total: update(done, total))
        build = Build(runtime=LIVE_RUNTIME, family=family.name, environment_id="", lock_sha256=None)
        inside = WorkerEnvironment.read(folder / ENVIRONMENT_FILE)
        Environment(**dict(inside), **dict(build)).write(folder / ENVIRONMENT_FILE)


def _lasting(store: Path) -> Servers:
    if (key := (os.getpid(), store)) not in _servers:
        _close_servers()
        _servers[key] = Servers()
    return _servers[key]


@atexit.register
def _close_servers() -> None:
    """Those of the process that this one was forked from are not its own."""
    for key in [key for key in _servers if key[0] == os.getpid()]:
        _servers.pop(key).close()
