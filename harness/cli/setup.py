"""The commands that prepare and inspect this machine: fetch, build, models, doctor, cache, init."""

from typing import Annotated

import typer

from harness.basics.paths import user_path
from harness.cli import options as opt
from harness.errors import HarnessError, InputError, suggest

app = typer.Typer()
cache = typer.Typer(rich_markup_mode=None)
app.add_typer(cache, name="cache")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TARGET|CORPUS]...", help="Models and corpora.")
    ] = None,
    suite: opt.Suite = None,
    data: opt.Data = None,
    tasks: opt.Tasks = None,
) -> None:
    """Download what a run needs, so that it then works with no network."""
    from harness.pipeline.prefetch import prefetch
    from harness.pipeline.request import Request
    from harness.store.entries import Store

    request = Request(names or [], suite=suite, data=data, tasks=tasks, strict=True)
    store = Store.default()
    with store.in_use():
        prefetch(names or [], request, store)


@app.command()
def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FAMILY|TARGET]...", help="[default: every bundled family]"),
    ] = None,
    runtime: opt.Runtime = "auto",
    variant: opt.Variant = "auto",
    base_image: opt.BaseImage = None,
) -> None:
    """Build environments ahead of a run."""
    from harness.environments.families import FAMILIES, Family
    from harness.models.model import family_of_target
    from harness.models.targets import read_target
    from harness.pipeline.dispatch import Dispatcher
    from harness.pipeline.request import Request
    from harness.store.entries import Store

    families = [
        Family.bundled(name) if name in FAMILIES else family_of_target(read_target(name))
        for name in names or FAMILIES
    ]
    store = Store.default()
    with store.in_use():
        request = Request(names or [], runtime=runtime, variant=variant, base_image=base_image)
        chosen = Dispatcher(request, store).executor.runtime
        for family in dict.fromkeys(families):
            print(f"{family.name}: {chosen.name} {chosen.build(family).environment_id[:12]}")


@app.command()
def models() -> None:
    """List the bundled models."""
    from harness.cli.present import print_table
    from harness.models.targets import bundled_manifests, read_manifest

    manifests = [read_manifest(path).manifest for path in bundled_manifests().values()]
    rows = [(each.name, each.family, each.description or "") for each in manifests]
    print_table(("name", "family", "description"), rows)


@app.command()
def doctor(base_image: opt.BaseImage = None) -> None:
    """Check the store, disk, runtimes, compiler, GPU and download sources."""
    from harness.cli.present import print_table
    from harness.pipeline.doctor import examine
    from harness.store.entries import Store

    findings = list(examine(Store.default(), base_image))
    print_table(("check", "state", "detail"), [(f.subject, f.state, f.detail) for f in findings])
    if any(finding.state == "broken" for finding in findings):
        raise HarnessError("Nothing can run until what is marked broken is mended.")


@cache.callback(invoke_without_command=True)
def show_cache(context: typer.Context) -> None:
    """Show what the store holds, or prune it."""
    if context.invoked_subcommand:
        return
    from harness.cli.present import print_usage
    from harness.store.entries import Store
    from harness.store.pruning import KINDS, entries, usage

    store = Store.default()
    print(f"Store: {store.root}")
    print_usage([usage(kind, entries(store, kind)) for kind in KINDS])


@cache.command()
def prune(
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="[default: extract audio]")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every kind.")] = False,
    older_than: Annotated[
        float, typer.Option(min=0, metavar="DAYS", help="Only entries made this long ago.")
    ] = 0,
) -> None:
    """Delete store entries. Run folders and your own files are never touched."""
    from harness.cli.present import print_usage
    from harness.store import pruning as stored
    from harness.store.entries import Store

    for kind in kinds or []:
        if kind not in stored.KINDS:
            raise InputError(f"The store has no kind '{kind}'.", suggest(kind, stored.KINDS))
    chosen = stored.KINDS if everything else kinds or stored.LARGE_AND_REMADE_OFFLINE
    removed = stored.prune(Store.default(), chosen, older_than)
    print("Removed:")
    print_usage(removed)


@app.command()
def init(
    name: Annotated[
        str, typer.Argument(help="The model's name, perhaps in a folder.")
    ] = "my-model",
) -> None:
    """Write a working manifest and adapter to start from."""
    from shlex import quote

    from harness.models.starter import write_starter

    path = user_path(name.removesuffix(".yaml"))
    manifest, adapter = write_starter(path.parent, path.name)
    print(f"Wrote {manifest} and {adapter}. Try: harness profile {quote(str(manifest))}")
