"""The commands that measure models: run, profile, screen and features."""

from typing import Any

import typer

from harness import api
from harness.cli.options import command

app = typer.Typer()


def _measuring(function: Any) -> None:
    @command(app, function)
    def measure(json: bool, **options: Any) -> None:
        run = function(**options, verbose=True, always_save=True, check=False)
        from harness.cli.present import present_run

        raise typer.Exit(present_run(run, json))


for _function in (api.run, api.profile, api.screen):
    _measuring(_function)


@command(app, api.features, json=False, required=("out",))
def features(**options: Any) -> None:
    written = api.features(**options, verbose=True)
    print(f"Wrote the states of {len(written):,} recordings to {options['out']}.")
