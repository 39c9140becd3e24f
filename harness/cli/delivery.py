"""Hands a finished run to the user: the run folder, its archive, and the terminal."""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.analysis.anchors import SavedAnchors
from harness.basics.terminal import results_console, say
from harness.environments.families import Family
from harness.errors import InputError
from harness.jobs.execute import Executor
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan, Request
from harness.pipeline.privacy import Scrubber, public_command
from harness.pipeline.run import Outcome
from harness.pipeline.run_folder import check_free, new_run_path, used_families, write_run
from harness.report.summary import print_summary
from harness.results.run import RESULTS_FILE, Results
from harness.runtimes.base import SavesImages

RUNS = Path("runs")


@dataclass(frozen=True)
class Delivery:
    out: Path | None
    json: bool = False
    archive: bool = False
    with_image: bool = False

    def check(self, executor: Executor) -> None:
        """Find out before the work, not after it, that the run cannot be delivered."""
        check_free(self.out or RUNS / executor.run_id)
        if self.with_image and not isinstance(executor.runtime, SavesImages):
            raise InputError(
                f"--with-image needs an image, and the {executor.runtime.name} runtime has none.",
                "Use --runtime docker or apptainer, or --archive alone.",
            )
        if self.out and (self.archive or self.with_image):
            from harness.archive.bag import archive_path

            if (taken := archive_path(self.out.resolve())) == self.out.resolve():
                raise InputError(
                    "--out names the run's folder, not its archive.", "Leave off .zip."
                )
            if taken.exists():
                raise InputError(f"{taken} already exists.", "Give --out a new folder.")

    def deliver(
        self,
        outcomes: list[Outcome],
        plan: Plan,
        request: Request,
        executor: Executor,
        anchors: SavedAnchors | None = None,
    ) -> Results:
        results = gather(outcomes, plan, public_command(sys.argv[1:]), anchors)
        only = results.models[0].folder.partition("-")[2]
        label = only if len(outcomes) == 1 else f"{len(outcomes)}-models"
        out = self.out or new_run_path(RUNS, label)
        scrub = Scrubber([executor.store.root, *_input_folders(outcomes, request)])
        write_run(out, results, outcomes, plan, scrub)
        print_summary(results, results_console(self.json))
        say(f"Report: {out / 'report.html'}")
        if self.archive or self.with_image:
            families = used_families(outcomes, plan) if self.with_image else set()
            say(f"Archive: {_pack(out.resolve(), families, executor)}")
        if self.json:
            sys.stdout.buffer.write((out / RESULTS_FILE).read_bytes())
        return results


def exit_status(outcomes: list[Outcome]) -> int:
    return max((each.error.exit_status for each in outcomes if each.error), default=0)


def _input_folders(outcomes: list[Outcome], request: Request) -> list[Path]:
    folders = [*request.data.values(), *([request.own_audio] if request.own_audio else [])]
    folders += [Path(word).parent for word in sys.argv[1:] if word.startswith("/")]
    for each in outcomes:
        if isinstance(each, Evaluation) and (checkpoint := each.model.spec.checkpoint):
            files = [checkpoint.file] if checkpoint.file else checkpoint.folder.values()
            folders += [file.path.parent for file in files]
    return folders


def _pack(run: Path, families: set[Family], executor: Executor) -> Path:
    from harness.archive.bag import pack

    runtime = executor.runtime
    with TemporaryDirectory(dir=executor.store.root, prefix=".images-") as scratch:
        images = {}
        for family in families:
            assert isinstance(runtime, SavesImages)
            say(f"Saving the {family.name} image.")
            images[family.name] = Path(scratch, f"{family.name}.tar")
            runtime.save_image(family, images[family.name])
        return pack(run, run, images)
