"""`harness profile`, whole command, against the SUPERB Challenge's procedure."""

import json

from harness.analysis.published import leaderboard
from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.corpora.profiling import standard_lengths
from harness.models.model import resolve
from harness.models.targets import bundled_manifests, read_target
from tests.benchmarks.measure import Sample, race
from tests.benchmarks.recordings import write_clips
from tests.end_to_end.support import VENV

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
    yield from race(
        bench,
        "`profile wav2vec2`",
        lambda: bench.harness("profile", "wav2vec2", "--force", *VENV),
        ("the Challenge's procedure", lambda: _challenge(bench, "wav2vec2", 1)),
    )


def eleven_models(bench):
    rows = {row.name for row in leaderboard()}
    names = [name for name in bundled_manifests() if read_target(name).manifest.published in rows]
    assert len(names) == 11
    bench.harness("build", *names, *VENV)

    def model_by_model():
        samples = [_challenge(bench, name, EVERY) for name in names]
        return Sample(sum(s.seconds for s in samples), max(s.peak_bytes for s in samples))

    yield from race(
        bench,
        "the paper's eleven models in one `profile`",
        lambda: bench.harness("profile", *names, "--force", *VENV),
        ("the same, scaled up", model_by_model),
    )


def many_files(bench):
    arguments = (
        "profile",
        "wav2vec2",
        "--audio",
        write_clips(bench, 5000, 0.5, 8),
        "--json",
        *VENV,
    )
    counts = set()

    def first(command):
        bench.empty_store()
        done = command(*arguments)
        cost = json.loads(done.output)["models"][0]["cost"]
        counts.add(tuple(each["upstream_macs"] for each in cost["utterances"]))
        assert len(counts) == 1
        return done

    yield from race(
        bench,
        "`profile wav2vec2 --audio`, 5,000 files of 0.5 to 8 s",
        lambda: first(bench.harness),
        ("release 0.1.0", lambda: first(bench.released)),
    )
