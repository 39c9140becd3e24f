"""Spreads the models of a run over this machine's cores and GPUs, or over a Slurm cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from queue import SimpleQueue

from harness.basics.terminal import say
from harness.contract.cores import usable_cores
from harness.environments.families import Family
from harness.errors import GpuFullError, HarnessError
from harness.jobs.execute import Executor, new_run_id
from harness.jobs.gpus import check_device_name, choose_gpus, confirmed_gpus
from harness.jobs.servers import Servers
from harness.jobs.slurm import SlurmOptions, map_on_slurm
from harness.jobs.variant import choose_variant
from harness.pipeline.evaluation import Evaluation, catching_failure
from harness.pipeline.request import Request, as_request
from harness.runtimes.choose import choose_runtime
from harness.store.entries import Store

Step = Callable[[Evaluation, Executor], None]
ModelStep = Callable[[list[Evaluation], Executor], None]


class Dispatcher:
    def __init__(self, request: Request, store: Store, run_id: str | None = None) -> None:
        check_device_name(request.device)
        listed = [] if request.on_slurm else choose_gpus(request.device)
        demanded = [] if request.device == "auto" else listed
        runtime = choose_runtime(request.runtime.lower(), store, request.base_image, demanded)
        variant = "cuda" if request.demands_gpu else request.variant.lower()
        runtime, self._gpus = choose_variant(variant, runtime, store, listed)
        self._servers = Servers()
        self.executor = Executor(
            store,
            runtime,
            force=request.force,
            stall_seconds=request.stall_timeout,
            run_id=run_id or new_run_id(),
            servers=self._servers,
        )
        self._request, self._jobs = request, request.jobs or 1

    def close(self) -> None:
        self._servers.close()

    def confirm_gpus(self, family: Family) -> None:
        """Run the test kernel on each GPU that will be used, before any long work."""
        device = self._request.device
        self._gpus = confirmed_gpus(self._gpus, device, self.executor, family, most=self._jobs)

    def apply(self, step: Step, evaluations: list[Evaluation]) -> list[Evaluation]:
        """Take each evaluation through a step. One that fails does not stop the others."""
        return self._apply(partial(one_by_one, step), [[each] for each in evaluations], ())

    def apply_by_model(
        self, step: ModelStep, evaluations: list[Evaluation], other_families: Iterable[Family]
    ) -> list[Evaluation]:
        """The cuts of one model go together, since they share its features."""
        models: dict[str, list[Evaluation]] = defaultdict(list)
        for each in evaluations:
            models[each.model.spec.model_dump_json(exclude={"depth"})].append(each)
        done = {e.name: e for e in self._apply(step, list(models.values()), other_families)}
        return [done[each.name] for each in evaluations]

    def _apply(
        self, step: ModelStep, batches: list[list[Evaluation]], other_families: Iterable[Family]
    ) -> list[Evaluation]:
        if self._request.on_slurm:
            batches = self._apply_on_slurm(step, batches, other_families)
        else:
            self._apply_here(step, batches)
        return list(chain.from_iterable(batches))

    def _apply_here(self, step: ModelStep, batches: list[list[Evaluation]]) -> None:
        workers = max(1, min(self._jobs, len(batches)))
        cores = max(1, usable_cores() // workers) if workers > 1 else None
        idle: SimpleQueue[Executor] = SimpleQueue()
        for slot in range(workers):
            gpu = self._gpus[slot % len(self._gpus)] if self._gpus else None
            idle.put(replace(self.executor, gpu=gpu, cores=cores))

        def work(batch: list[Evaluation]) -> None:
            executor = idle.get()
            try:
                _on_gpu_or_cpu(step, batch, executor, may_fall_back=self._request.device == "auto")
            finally:
                idle.put(executor)

        if workers == 1:  # In this thread, Ctrl-C also ends a build or a wait for a lock.
            for batch in batches:
                work(batch)
            return
        # One model of each family goes first, so that their libraries are imported side by side.
        firsts = {each[0].model.family: each for each in reversed(batches)}
        order = sorted(batches, key=lambda each: each is not firsts[each[0].model.family])
        pool = ThreadPoolExecutor(workers)
        try:
            list(pool.map(work, order))
        except BaseException:
            self.executor.cancelled.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _apply_on_slurm(
        self, step: ModelStep, batches: list[list[Evaluation]], other_families: Iterable[Family]
    ) -> list[list[Evaluation]]:
        for family in other_families:
            self.executor.runtime.build(family)
        for batch in batches:
            with catching_failure(batch):
                self.executor.runtime.build(batch[0].model.family)
        ready = {n: batch for n, batch in enumerate(batches) if not all(e.error for e in batch)}
        request, store = self._request, self.executor.store
        # Compute nodes must use the runtime whose environments were built here.
        here = dict.fromkeys(["partition", "account", "cpus", "memory"])
        runtime = self.executor.runtime
        on_node = as_request(
            request, runtime=runtime.name, variant=runtime.variant, executor="local", gpus=0, **here
        )
        task = partial(_apply_on_node, on_node, store, self.executor.run_id, step)
        options = SlurmOptions(
            request.partition,
            request.account,
            request.gpus,
            request.time,
            request.cpus,
            request.memory,
        )
        outcomes = map_on_slurm(task, list(ready.values()), options, store.path("slurm", "logs"))
        done = list(batches)
        for number, outcome in zip(ready, outcomes, strict=True):
            with catching_failure(batches[number]):
                if isinstance(outcome, HarnessError):
                    raise outcome
                done[number] = outcome
        return done


def _on_gpu_or_cpu(
    step: ModelStep, batch: list[Evaluation], executor: Executor, *, may_fall_back: bool
) -> None:
    before = [{name: copy(value) for name, value in vars(each).items()} for each in batch]
    with catching_failure(batch):
        step(batch, executor)
    full = [error for each in batch for error in each.errors if isinstance(error, GpuFullError)]
    if full and executor.gpu and may_fall_back:
        say(f"Using the CPU for {batch[0].name}. {full[0].cause}", "yellow")
        for each, fields in zip(batch, before, strict=True):
            vars(each).update(fields)
        with catching_failure(batch):
            step(batch, replace(executor, gpu=None))


def one_by_one(step: Step, evaluations: list[Evaluation], executor: Executor) -> None:
    for each in evaluations:
        with catching_failure([each]):
            step(each, executor)


def _apply_on_node(
    request: Request, store: Store, run_id: str, step: ModelStep, batch: list[Evaluation]
) -> list[Evaluation]:
    with closing(Dispatcher(request, store, run_id)) as dispatcher:
        dispatcher.confirm_gpus(batch[0].model.family)
        return dispatcher.apply_by_model(step, batch, ())
