"""`harness profile`, whole command, against the SUPERB Challenge's procedure."""

from harness.analysis.published import leaderboard
from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.corpora.profiling import standard_lengths
from harness.models.model import resolve
from harness.models.targets import bundled_manifests, read_target
from tests.benchmarks.measure import Race, Sample

VENV = ("--runtime", "venv")
# The eleven baselines run on two of the 32 utterances and one warm-up, and are scaled up.
EVERY = 16


def _challenge(bench, name, every):
    model = resolve(read_target(name).with_fields(random_weights=True), bench.store, weights=False)
    lengths = [
        Length(id=each.id, samples=each.samples, bucket=each.bucket)
        for each in standard_lengths().utterances
    ]
    job_file = bench.new_folder() / "job.json"
    ProfileJob(model=model.spec, lengths=lengths).write(job_file)
    done = bench.baseline(model.family.name, "challenge_profile", job_file, every)
    return Sample(done.seconds + float(done.output.split()[-1]), done.peak_bytes)


def one_model(bench):
    bench.harness("profile", "wav2vec2", *VENV)
    yield Race(
        "`harness profile wav2vec2 --force`",
        lambda: bench.harness("profile", "wav2vec2", "--force", *VENV),
        lambda: _challenge(bench, "wav2vec2", 1),
    ).run(bench.repeats)


def eleven_models(bench):
    rows = {row.name for row in leaderboard()}
    names = [name for name in bundled_manifests() if read_target(name).manifest.published in rows]
    assert len(names) == 11
    bench.harness("build", *names, *VENV)

    def model_by_model():
        samples = [_challenge(bench, name, EVERY) for name in names]
        return Sample(sum(s.seconds for s in samples), max(s.peak_bytes for s in samples))

    yield Race(
        "the paper's eleven models in one command",
        lambda: bench.harness("profile", *names, "--force", *VENV),
        model_by_model,
    ).run(bench.repeats)


def start_up(bench):
    unchanged = ("profile", "wav2vec2", *VENV)
    bench.harness(*unchanged)
    yield Race("an unchanged `harness profile`", lambda: bench.harness(*unchanged)).run(9)
    yield Race("`harness --help`", lambda: bench.harness("--help")).run(9)
