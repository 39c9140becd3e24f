"""Spreads the models of a run over this machine's cores and GPUs, or over a Slurm cluster."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue

from harness.environments.families import Family
from harness.errors import HarnessError
from harness.jobs.execute import Executor, new_run_id
from harness.jobs.gpus import check_device_name, choose_gpus, confirmed_gpus
from harness.jobs.slurm import SlurmOptions, map_on_slurm
from harness.pipeline.evaluation import Evaluation
from harness.runtimes.choose import choose_runtime
from harness.store.entries import Store

Step = Callable[[Evaluation, Executor], None]


@dataclass(frozen=True)
class Resources:
    """Where and how jobs run. No figure depends on it, beyond a device's rounding."""

    runtime: str = "auto"
    base_image: str | None = None
    device: str = "auto"
    jobs: int = 1
    force: bool = False
    stall_seconds: float = math.inf
    slurm: SlurmOptions | None = None
    store: Store = field(default_factory=Store.default)
    run_id: str = field(default_factory=new_run_id)

    def executor(self) -> Executor:
        runtime = choose_runtime(self.runtime, self.store, self.base_image)
        return Executor(
            self.store,
            runtime,
            force=self.force,
            stall_seconds=self.stall_seconds,
            run_id=self.run_id,
        )


class Dispatcher:
    def __init__(self, resources: Resources) -> None:
        check_device_name(resources.device)
        self.executor = resources.executor()
        self._gpus = [] if resources.slurm else choose_gpus(resources.device)
        # Compute nodes must use the runtime whose environments were built here.
        self._resources = replace(resources, runtime=self.executor.runtime.name)

    def confirm_gpus(self, family: Family) -> None:
        """Run the test kernel on each GPU that will be used, before any long work."""
        wanted = self._gpus[: self._resources.jobs]
        self._gpus = confirmed_gpus(wanted, self._resources.device, self.executor, family)

    def apply(
        self, step: Step, evaluations: list[Evaluation], other_families: Iterable[Family] = ()
    ) -> list[Evaluation]:
        """Take each evaluation through a step. One that fails does not stop the others."""
        if self._resources.slurm is None:
            return self._apply_here(step, evaluations)
        return self._apply_on_slurm(step, evaluations, other_families, self._resources.slurm)

    def _apply_here(self, step: Step, evaluations: list[Evaluation]) -> list[Evaluation]:
        workers = max(1, min(self._resources.jobs, len(evaluations)))
        cores = max(1, usable_cores() // workers) if workers > 1 else None
        idle: SimpleQueue[Executor] = SimpleQueue()
        for slot in range(workers):
            gpu = self._gpus[slot % len(self._gpus)] if self._gpus else None
            idle.put(replace(self.executor, gpu=gpu, cores=cores))

        def work(evaluation: Evaluation) -> Evaluation:
            executor = idle.get()
            try:
                with evaluation.catching_failure():
                    step(evaluation, executor)
            finally:
                idle.put(executor)
            return evaluation

        if workers == 1:  # In this thread, Ctrl-C also ends a build or a wait for a lock.
            return [work(each) for each in evaluations]
        pool = ThreadPoolExecutor(workers)
        try:
            return list(pool.map(work, evaluations))
        except BaseException:
            self.executor.cancelled.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _apply_on_slurm(
        self,
        step: Step,
        evaluations: list[Evaluation],
        other_families: Iterable[Family],
        options: SlurmOptions,
    ) -> list[Evaluation]:
        for family in other_families:
            self.executor.runtime.build(family)
        for evaluation in evaluations:
            with evaluation.catching_failure():
                self.executor.runtime.build(evaluation.model.family)
        ready = [each for each in evaluations if each.error is None]
        on_node = partial(_apply_on_node, replace(self._resources, slurm=None), step)
        logs = self._resources.store.path("slurm", "logs")
        outcomes = iter(map_on_slurm(on_node, ready, options, logs))
        done = []
        for evaluation in evaluations:
            outcome = evaluation if evaluation.error else next(outcomes)
            if isinstance(outcome, HarnessError):
                outcome = replace(evaluation, error=outcome)
            done.append(outcome)
        return done


def _apply_on_node(resources: Resources, step: Step, evaluation: Evaluation) -> Evaluation:
    return Dispatcher(resources).apply(step, [evaluation])[0]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
