"""The commands that measure models: run, profile and screen."""

from typing import Annotated

import typer

from harness.cli import options as opt

app = typer.Typer()

# Each may need 4 GB, and more of them gain little.
PROFILES_AT_ONCE = 4


@app.command()
def run(
    targets: opt.Targets,
    suite: opt.Suite = "cost",
    data: opt.Data = None,
    audio: opt.Audio = None,
    checkpoint: opt.Checkpoint = None,
    normalize: opt.Normalize = None,
    strict: opt.Strict = False,
    force: opt.Force = False,
    out: opt.Out = None,
    json: opt.Json = False,
    archive: opt.Archive = False,
    with_image: opt.WithImage = False,
    latency: opt.Latency = False,
    tasks: opt.Tasks = None,
    seed: opt.Seed = 1337,
    seeds: opt.Seeds = 1,
    sweep: opt.Sweep = False,
    fraction: opt.Fraction = 1.0,
    anchors: opt.Anchors = None,
    evict: Annotated[
        bool, typer.Option("--evict", help="Delete the probes' features once they are used.")
    ] = False,
    runtime: opt.Runtime = opt.RuntimeName.AUTO,
    base_image: opt.BaseImage = None,
    device: opt.Device = "auto",
    tf32: opt.Tf32 = False,
    jobs: opt.Jobs = None,
    stall_timeout: opt.StallTimeout = opt.STALL_SECONDS,
    executor: opt.Executor = opt.ExecutorName.LOCAL,
    partition: opt.Partition = None,
    account: opt.Account = None,
    gpus: opt.Gpus = 0,
    cpus: opt.Cpus = None,
    memory: opt.Memory = None,
    time: opt.Time = opt.SLURM_MINUTES,
) -> None:
    """Fetch, profile, extract, probe and report."""
    from harness.cli import parsing
    from harness.cli.delivery import Delivery
    from harness.cli.flows import measure
    from harness.jobs.slurm import SlurmOptions
    from harness.pipeline.dispatch import Resources
    from harness.pipeline.plan import Request
    from harness.results.run import Settings

    settings = Settings(
        suite=suite,
        latency=latency,
        tasks=parsing.parse_tasks(tasks),
        seed=seed,
        seeds=seeds,
        sweep=sweep,
        fraction=fraction,
        tf32=tf32,
    )
    cluster = SlurmOptions(partition, account, gpus, time, cpus, memory)
    slurm = parsing.slurm_options(executor, cluster)
    status = measure(
        parsing.parse_targets(targets, checkpoint, normalize),
        Request(
            parsing.checked_settings(settings, anchors), parsing.parse_data(data), audio, strict
        ),
        Resources(runtime, base_image, device, jobs or 1, force, stall_timeout, slurm),
        Delivery(out, json, archive, with_image),
        anchors_file=anchors,
        evict=evict,
    )
    raise typer.Exit(status)


@app.command()
def profile(
    targets: opt.Targets,
    audio: opt.Audio = None,
    data: opt.Data = None,
    checkpoint: opt.Checkpoint = None,
    normalize: opt.Normalize = None,
    latency: opt.Latency = False,
    strict: opt.Strict = False,
    force: opt.Force = False,
    out: opt.Out = None,
    json: opt.Json = False,
    archive: opt.Archive = False,
    with_image: opt.WithImage = False,
    runtime: opt.Runtime = opt.RuntimeName.AUTO,
    base_image: opt.BaseImage = None,
    device: opt.Device = "auto",
    tf32: opt.Tf32 = False,
    jobs: opt.Jobs = None,
    stall_timeout: opt.StallTimeout = opt.STALL_SECONDS,
) -> None:
    """Count the cost only. Downloads no weights and no audio."""
    from harness.cli import parsing
    from harness.cli.delivery import Delivery
    from harness.cli.flows import measure
    from harness.pipeline.dispatch import Resources, usable_cores
    from harness.pipeline.plan import Request
    from harness.results.run import Settings

    settings = Settings(extract=False, latency=latency, tf32=tf32)
    jobs = jobs or (1 if latency else min(PROFILES_AT_ONCE, usable_cores()))
    status = measure(
        parsing.parse_targets(targets, checkpoint, normalize),
        Request(settings, parsing.parse_data(data), audio, strict),
        Resources(runtime, base_image, device, jobs, force, stall_timeout),
        Delivery(out, json, archive, with_image),
    )
    raise typer.Exit(status)


@app.command()
def screen(
    targets: opt.Targets,
    suite: opt.Suite = "quick",
    data: opt.Data = None,
    normalize: opt.Normalize = None,
    max_macs: Annotated[
        int | None,
        typer.Option(parser=opt.quantity, metavar="N", help="Drop what costs more, e.g. 900G."),
    ] = None,
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="How many get every probe.")] = 3,
    disk: Annotated[
        int | None,
        typer.Option(parser=opt.quantity, metavar="SIZE", help="Room for features, e.g. 20GB."),
    ] = None,
    rank_utterances: Annotated[
        int, typer.Option(min=0, metavar="N", help="For the effective rank; 0 leaves it out.")
    ] = 256,
    force: opt.Force = False,
    out: opt.Out = None,
    json: opt.Json = False,
    archive: opt.Archive = False,
    tasks: opt.Tasks = None,
    seed: opt.Seed = 1337,
    seeds: opt.Seeds = 1,
    sweep: opt.Sweep = False,
    fraction: opt.Fraction = 1.0,
    anchors: opt.Anchors = None,
    runtime: opt.Runtime = opt.RuntimeName.AUTO,
    base_image: opt.BaseImage = None,
    device: opt.Device = "auto",
    tf32: opt.Tf32 = False,
    jobs: opt.Jobs = None,
    stall_timeout: opt.StallTimeout = opt.STALL_SECONDS,
    executor: opt.Executor = opt.ExecutorName.LOCAL,
    partition: opt.Partition = None,
    account: opt.Account = None,
    gpus: opt.Gpus = 0,
    cpus: opt.Cpus = None,
    memory: opt.Memory = None,
    time: opt.Time = opt.SLURM_MINUTES,
) -> None:
    """Rank many checkpoints, cheapest evidence first."""
    from harness.cli import flows, parsing
    from harness.cli.delivery import Delivery
    from harness.jobs.slurm import SlurmOptions
    from harness.pipeline.dispatch import Resources
    from harness.pipeline.plan import Request
    from harness.pipeline.screen import Limits
    from harness.results.run import Settings

    settings = Settings(
        suite=suite,
        extract=False,
        tasks=parsing.parse_tasks(tasks),
        seed=seed,
        seeds=seeds,
        sweep=sweep,
        fraction=fraction,
        tf32=tf32,
    )
    cluster = SlurmOptions(partition, account, gpus, time, cpus, memory)
    slurm = parsing.slurm_options(executor, cluster)
    at_once = len(targets) + 1 if slurm else jobs or 1
    status = flows.screen(
        parsing.parse_targets(targets, normalize=normalize),
        Request(parsing.checked_settings(settings, anchors), parsing.parse_data(data), strict=True),
        Resources(runtime, base_image, device, jobs or 1, force, stall_timeout, slurm),
        Delivery(out, json, archive),
        Limits(max_macs, keep, disk and disk // at_once),
        rank_utterances=rank_utterances,
        anchors_file=anchors,
    )
    raise typer.Exit(status)
