"""The hardware and version manifest."""

import shlex
from collections.abc import Iterator
from datetime import UTC

from harness.report.document import Block, Facts, Row, Table
from harness.report.run_facts import counted, environments
from harness.report.wording import count, decimal, listed, names_by
from harness.results.run import Environment, Results


def created(results: Results) -> str:
    """In UTC, so that the reader's time zone changes nothing."""
    moment = results.created
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M} UTC"


def _identity(environment: Environment) -> str:
    return environment.model_dump_json(exclude={"seconds", "peak_memory_bytes"})


def blocks(results: Results) -> Iterator[Block]:
    yield _run(results)
    used = [(_identity(e), e, model.name) for model in results.models for e in environments(model)]
    distinct = {identity: environment for identity, environment, _ in used}
    titles = {identity: f"Environment {number}" for number, identity in enumerate(distinct, 1)}
    for hardware, names in names_by((e.hardware, titles[i]) for i, e in distinct.items()).items():
        gpu = hardware.gpu
        yield Facts(
            "Hardware" if len(names) == len(titles) else f"Hardware of {listed(names, len(names))}",
            {
                "CPU": f"{hardware.cpu} ({hardware.architecture})",
                "Usable cores": str(hardware.cores),
                "Memory": f"{hardware.memory_bytes / 2**30:.1f} GiB",
                "GPU": f"{gpu.name}, {gpu.memory_bytes / 2**30:.1f} GiB" if gpu else "none used",
                "Compute capability": gpu.capability if gpu else None,
                "Driver": (gpu.driver or "unknown") if gpu else None,
            },
        )
    for identity, names in names_by((identity, name) for identity, _, name in used).items():
        yield _software(titles[identity], distinct[identity], names)
    packages = {titles[identity]: each.packages for identity, each in distinct.items()}
    for name, caption, rows in (
        ("packages", "Every package and its version.", _packages(packages)),
        ("inputs", "Hashes of checkpoints and adapters.", _inputs(results)),
        ("recordings", "The profiled utterances, with any conversions.", _recordings(results)),
        ("jobs", "Jobs, with time and memory as first run.", _jobs(results, titles)),
    ):
        yield Table(name, caption, rows, folded=True)
    yield features_table(results)


def _run(results: Results) -> Facts:
    settings = results.settings
    in_bfloat16 = [f"{m.name} ({task})" for m in results.models for task in m.bfloat16_tasks]
    return Facts(
        "Run",
        {
            "Command": shlex.join(results.command),
            "Harness": f"minisuperb-eval {results.harness_version}",
            "Created": created(results),
            "Suite": settings.suite,
            "Protocol": results.protocol,
            "Training fraction": f"{settings.fraction:g}" if results.protocol else None,
            "Utterance set": results.utterance_set.id,
            "Seed": str(settings.seed),
            "Extraction kernels": None if settings.tuned_kernels else "torch's own",
            "Extracted in bfloat16": ", ".join(in_bfloat16) or None,
            "TF32": "allowed" if settings.tf32 else "off",
        },
    )


def _software(title: str, environment: Environment, models: list[str]) -> Facts:
    pinned = "pinned" if environment.lock_sha256 else "unpinned"
    return Facts(
        f"{title}: {environment.family}",
        {
            "Used for": listed(models, len(models)),
            "Runtime": f"{environment.runtime} ({pinned}), on {environment.device}",
            "Network": "the host's, as it could not be cut off"
            if environment.host_network
            else None,
            "OS": environment.os,
            "Python": environment.python,
            "PyTorch": environment.packages.get("torch"),
            "CUDA build": environment.cuda or "none",
            "DeepSpeed": environment.packages.get("deepspeed"),
            "Lock SHA-256": environment.lock_sha256,
            "Image id": environment.image_id,
            "Base image": environment.base_image,
            "Base digest": environment.base_digest,
        },
    )


def _packages(versions: dict[str, dict[str, str]]) -> Iterator[Row]:
    for package in sorted({package for each in versions.values() for package in each}):
        yield {"Package": package, **{title: of.get(package) for title, of in versions.items()}}


def _inputs(results: Results) -> Iterator[Row]:
    for model in results.models:
        for file, digest in model.inputs.items():
            yield {"Model": model.name, "File": file, "SHA-256": digest}


def _recordings(results: Results) -> Iterator[Row]:
    for utterance in results.utterance_set.utterances:
        yield {
            "Utterance": utterance.id,
            "Bucket": utterance.bucket,
            "Samples": count(utterance.samples),
            "Conversions": "; ".join(utterance.conversions),
            "SHA-256": utterance.sha256 or "only its length was used",
        }


def _jobs(results: Results, titles: dict[str, str]) -> Iterator[Row]:
    for model in results.models:
        for job in model.jobs:
            yield {
                "Model": model.name,
                "Job": job.label,
                "Ran in": titles[_identity(job.environment)],
                "From the store": "yes" if job.reused else "no",
                "Seconds": decimal(job.environment.seconds, 1),
                "Peak memory (MiB)": decimal(job.environment.peak_memory_bytes / 2**20, 0),
            }


def features_table(results: Results) -> Table:
    rows: list[Row] = [
        {
            "Model": model.name,
            "Utterances": count(features.utterances),
            "States": count(features.layers),
            "Width": count(features.width),
            "Waveform normalised": "yes" if cost.normalize else "no",
            "SHA-256": features.sha256,
        }
        for model, cost in counted(results)
        if (features := model.features)
    ]
    return Table("features", "Stored features of the profiled utterances.", rows)
