"""`harness fetch`: gets all that can be had, then says how to get the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harness.basics.terminal import say
from harness.corpora.catalogue import CORPUS_NAMES, fetch_corpus
from harness.errors import HarnessError
from harness.models.targets import read_target
from harness.pipeline.plan import COST_SUITE, Request, make_plan, resolve_models
from harness.store.entries import Store
from harness.tasks.benchmark import PAPER_TASKS


def prefetch(names: list[str], request: Request, store: Store) -> None:
    corpora = [name for name in names if name.lower() in CORPUS_NAMES]
    targets = {name: read_target(name) for name in names if name not in corpora}
    steps: dict[str, Callable[[], object]] = {
        **{name: partial(fetch_corpus, store, name.lower()) for name in corpora},
        **{name: partial(resolve_models, [t], request, store) for name, t in targets.items()},
    }

    def plan_with(**settings: object) -> Callable[[], object]:
        changed = request.settings.model_copy(update=settings)
        return partial(make_plan, replace(request, settings=changed), store)

    if targets or not corpora:
        steps["the 32 utterances"] = plan_with(suite=COST_SUITE)
    if request.settings.suite != COST_SUITE:
        for task in request.settings.tasks or PAPER_TASKS:
            steps[f"the {task.upper()} data"] = plan_with(tasks=[task], extract=False)

    errors = []
    for name, step in steps.items():
        try:
            step()
            say(f"Ready: {name}")
        except HarnessError as error:
            errors.append((name, error))
    if errors:
        worst = max((error for _, error in errors), key=lambda error: error.exit_status)
        raise type(worst)(
            "Not fetched:" + "".join(f"\n  {name}: {error}" for name, error in errors)
        )
