"""Tells the user which file a numbered clip is. A run keeps only the number."""

import re

from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.contract.cost import clip_of_task
from harness.errors import HarnessError
from harness.pipeline.plan import Plan


def with_file_names(error: HarnessError, plan: Plan) -> HarnessError:
    """They are also said, since the terminal shows only what the run holds."""
    numbers = dict.fromkeys(re.findall(r"\b\d{6}\b", error.cause))
    found = [
        (clip_of_task(task, number), f"{origin.path} ({origin.place})")
        for number in numbers
        for task, prepared in plan.tasks.items()
        if (origin := prepared.origins.get(number))
    ]
    # Counting says whose clip it is. Other jobs leave that open.
    found = [each for each in found if each[0] in error.cause] or found
    if numbers and plan.request.audio and not any(name in error.cause for name, _ in found):
        from harness.corpora.profiling_audio import own_recordings

        files = own_recordings(user_path(plan.request.audio), named=False)
        found += [(number, str(files[number])) for number in numbers if number in files]
    if not found:
        return error
    say(names := " ".join(f"{name} is {file}." for name, file in found), "red")
    return type(error)(f"{error.cause} {names}", error.remedy)
