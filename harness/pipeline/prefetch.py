"""`harness fetch`: gets all that can be had, then says how to get the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harness.basics.terminal import say
from harness.corpora.catalogue import CORPUS_NAMES, fetch_corpus
from harness.errors import HarnessError
from harness.pipeline.plan import outline, prepared_suite, profiled_audio
from harness.pipeline.request import Request
from harness.pipeline.resolution import raise_all, resolve_targets
from harness.results.tasks import task_label
from harness.store.entries import Store


def prefetch(names: list[str], request: Request, store: Store) -> None:
    plan = outline("run", request)
    steps: dict[str, Callable[[], object]] = {
        name: partial(fetch_corpus, store, name.lower())
        if name.lower() in CORPUS_NAMES
        else partial(resolve_targets, replace(plan, request=replace(request, targets=name)), store)
        for name in names
    }
    if plan.recipe:
        for task in plan.recipe.chosen_tasks(plan.settings.tasks):
            one = plan.with_settings(tasks=[task])
            steps[f"the {task_label(task)} data"] = partial(prepared_suite, plan.recipe, one, store)
    elif not names or any(name.lower() not in CORPUS_NAMES for name in names):
        steps["the 32 utterances"] = partial(profiled_audio, plan, store)

    errors = []
    for name, step in steps.items():
        try:
            step()
            say(f"Ready: {name}")
        except HarnessError as error:
            errors.append(type(error)(f"{name}: {error}"))
    raise_all(errors, "Not fetched:")
