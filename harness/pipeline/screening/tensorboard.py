"""Writes a screening's figures as TensorBoard scalars, against the training step."""

from pathlib import Path

from harness.results.run import Results

_SUFFIX = ".minisuperb"


def write_scalars(results: Results, folder: Path) -> None:
    """Every score moves with the best model, so the whole history is written anew."""
    from tensorboardX import SummaryWriter

    stepped = [
        (m.screening.step, m)
        for m in results.models
        if m.screening and m.screening.step is not None
    ]
    for earlier in folder.glob(f"events.out.tfevents.*{_SUFFIX}"):
        earlier.unlink()
    with SummaryWriter(str(folder), filename_suffix=_SUFFIX) as writer:
        for step, model in sorted(stepped, key=lambda pair: pair[0]):
            scalars = {
                f"{t}/{name}": v for t, own in model.tasks.items() for name, v in own.items()
            }
            for tag, value in (scalars | {"score": model.score}).items():
                if value is not None:
                    writer.add_scalar(f"minisuperb/{tag}", value, step)
