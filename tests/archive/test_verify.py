import json
import random
import shutil
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from harness.analysis.anchors import SavedAnchors, anchors_of
from harness.analysis.derive import derive
from harness.archive import verify as checking
from harness.archive.zipped import check_seal
from harness.errors import InputError
from tests.samples import renew_checksums, sample_results, write_sample_run
from tests.support import ROOT


def verify(path):
    return checking.verify(path).faults


def forge(run, path, change):
    """Edit results.json at a dotted path, and update its hash to match."""
    results = json.loads((run / "results.json").read_text())
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    holder = reduce(getitem, parents, results)
    before = holder[last]
    holder[last] = change(before)
    (run / "results.json").write_text(json.dumps(results))
    renew_checksums(run)
    return before, holder[last]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def test_a_sound_run_verifies_in_every_form(run, bag, archive, tmp_path):
    zipped_again = Path(shutil.make_archive(tmp_path / "again", "zip", bag.parent))
    for path in run, bag, bag / "data", archive, zipped_again:
        assert verify(path) == []


def test_a_run_scored_from_saved_anchors_verifies_without_that_file(tmp_path):
    saved = SavedAnchors("lab.json", anchors_of(sample_results(3, seed=1)))
    assert verify(write_sample_run(tmp_path / "run", derive(sample_results(2), saved))) == []


def test_verifying_needs_no_torch_and_no_slow_import(archive):
    script = (
        "import sys, pathlib; from harness.archive.verify import verify;"
        "print(verify(pathlib.Path(sys.argv[1])).faults,"
        " {'torch', 'scipy.stats', 'requests'} & {*sys.modules})"
    )
    printed = subprocess.check_output([ROOT / ".venv/bin/python", "-c", script, archive], cwd=ROOT)
    assert printed == b"[] set()\n"


def test_litter_is_ignored_but_other_extra_and_missing_files_are_named(run, bag):
    for folder in run, bag, bag / "data":
        (folder / ".DS_Store").touch()
        (folder / "._report.md").touch()
    assert verify(bag) == []
    (run / "notes.txt").touch()
    (run / "models/model-1/logs/profile.log").unlink()
    assert verify(run) == [
        "models/model-1/logs/profile.log: listed in SHA256SUMS, but missing",
        "notes.txt: not listed in SHA256SUMS",
    ]


@pytest.mark.parametrize("name", ["SHA256SUMS", "results.json"])
def test_a_lost_key_file_is_a_finding(run, name):
    (run / name).unlink()
    assert verify(run)[0].startswith(f"{name}: ")


def test_a_changed_byte_in_any_file_of_a_bag_fails(bag):
    draw = random.Random(0)
    for file in sorted(path for path in bag.rglob("*") if path.is_file()):
        data = file.read_bytes()
        file.write_bytes(flipped(data, draw.randrange(len(data))))
        assert any(file.name in fault for fault in verify(bag)), file
        file.write_bytes(data)


@pytest.mark.parametrize("at", [0, 64, 65, 66, -1])
def test_a_changed_byte_in_the_checksums_fails(run, at):
    (run / "SHA256SUMS").write_bytes(flipped((run / "SHA256SUMS").read_bytes(), at))
    assert verify(run)


def test_a_changed_byte_anywhere_in_the_zip_file_fails(archive):
    data = archive.read_bytes()
    for at in [*range(60), *range(-150, 0)]:
        archive.write_bytes(flipped(data, at))
        assert check_seal(archive), at
    for at in [10, *random.Random(0).sample(range(len(data)), 4), -100]:
        archive.write_bytes(flipped(data, at))
        assert "seal" in verify(archive)[0]


@pytest.mark.parametrize(
    "path",
    [
        "models.1.cost.upstream_macs",
        "models.1.cost.buckets.long.superb_macs",
        "models.1.cost.utterances.3.samples",
        "models.1.published.params",
        "models.1.features.utterances",
        "models.1.tasks.asr.wer",
        "models.1.tasks.se.input_pesq",
        "models.1.score",
        "models.1.evaluation_cost.mini_macs",
        "models.1.probes.asr.trials.0.best_update",
        "models.1.probes.se.trials.0.best_dev_metric",
        "ranking.standings.score.0.interval.low",
        "ranking.standings.asr_wer.2.rank",
        "ranking.anchors.se_stoi.best",
    ],
)
def test_an_edited_figure_with_a_matching_hash_is_named_with_both_values(run, path):
    true, forged = forge(run, path, lambda value: value + 1)
    place = "".join(f"[{key}]" if key.isdigit() else f".{key}" for key in path.split("."))[1:]
    assert f"results.json: {place}: recorded {forged}, recomputed {true}" in verify(run)


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("models.1.probes.asr.trials.1.outputs.0.hypothesis", "", "models[1].tasks.asr.wer"),
        ("models.1.probes.asr.trials.1.outputs.0.reference", "A", "did not sit the same asr test"),
        ("models.1.probes.sid.trials.0.best_dev_metric", 100, "sid.learning_rate: recorded 0.001"),
        ("models.1.probes.sid.trials.0.curve", [], "cannot be recomputed"),
        ("models.1.features.per_utterance.0.sha256", "0" * 64, "models[1].features.sha256"),
        ("models.1.cost.params", 5, "params is 5"),
        ("models.1.jobs.0.environment.lock_sha256", "0" * 64, "locks/fairseq.lock"),
        ("ranking", None, "ranking: recorded nothing"),
    ],
)
def test_an_edited_record_with_a_matching_hash_fails(run, path, value, named):
    forge(run, path, lambda _: value)
    assert named in "\n".join(verify(run))


def test_rounding_in_the_last_digits_is_no_difference(run):
    forge(run, "ranking.standings.ss_si_sdri.0.interval.low", lambda value: value * (1 + 1e-13))
    assert not any(fault.startswith("results.json") for fault in verify(run))


@pytest.mark.parametrize("name", ["report.html", "report.md", "anchors.json", "locks/fairseq.lock"])
def test_an_edited_file_with_a_matching_hash_fails(run, name):
    (run / name).write_text((run / name).read_text().replace("2", "3"))
    renew_checksums(run)
    faults = verify(run)
    assert faults
    assert all(fault.startswith(name) for fault in faults)


def test_another_versions_reports_are_said_to_be_checked_by_hash_alone(run):
    assert "reports" not in str(checking.verify(run).unchecked)
    (run / "report.md").write_text("As an older version worded it.")
    forge(run, "report_edition", lambda _: "0" * 64)
    found = checking.verify(run)
    assert found.faults == []
    assert "reports" in str(found.unchecked)
    assert "reports" not in str(found.checked)


@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        "report.md",
        "suite.yaml",
        "anchors.json",
        "results.schema.json",
        "models/model-1/manifest.yaml",
    ],
)
def test_a_missing_file_fails_whoever_rendered_the_reports(run, name):
    (run / name).unlink()
    forge(run, "report_edition", lambda _: "0" * 64)
    assert f"{name}: missing" in verify(run)


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("settings.seeds", 5, "seeds and rates"),
        ("settings.seed", 1, "seeds and rates"),
        ("settings.sweep", False, "suite.yaml: the protocol"),
        ("settings.fraction", 0.5, "suite.yaml: the protocol"),
        ("settings.suite", "minisuperb", "suite.yaml: the name"),
        ("settings.suite", "cost", "suite.yaml: the name"),
        ("settings.tasks", ["asr"], "the list of tasks"),
        ("protocol", "quick-sweep-0123456789ab", "suite.yaml: the protocol"),
        ("models.1.probes.asr.training.batch_size", 64, "the training of wav2vec2 on asr"),
        ("models.1.probes.asr.split_sizes.train", 9, "split_sizes.train"),
        ("models.0.zero_point", False, "being the zero point"),
        ("models.3.name", "theirs", "manifest.yaml: the name"),
    ],
)
def test_settings_that_contradict_the_rest_fail_without_the_reports_help(
    tmp_path, path, value, named
):
    run = write_sample_run(tmp_path / "run", sample_results(4, tested=8, rates=(1e-4, 1e-3)))
    forge(run, "report_edition", lambda _: "0" * 64)
    forge(run, path, lambda _: value)
    assert named in "\n".join(verify(run))


def test_a_run_relabelled_as_the_papers_throughout_fails(run):
    for name in ("results.json", "suite.yaml", "anchors.json"):
        (run / name).write_text((run / name).read_text().replace("quick", "minisuperb"))
    forge(run, "report_edition", lambda _: "0" * 64)
    assert "being the paper's recipe" in "\n".join(verify(run))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("suite.yaml", "updates: 600", "updates: 20000"),
        ("models/model-1/manifest.yaml", "family: fairseq", "family: s3prl"),
        ("models/model-1/manifest.yaml", "family:", "random_weights: true\nfamily:"),
        ("models/model-0/manifest.yaml", "cmvn: false", "cmvn: true"),
    ],
)
def test_a_file_that_contradicts_the_results_fails(run, name, old, new):
    (run / name).write_text((run / name).read_text().replace(old, new))
    renew_checksums(run)
    assert {fault.partition(": ")[0] for fault in verify(run)} == {name}


@pytest.mark.parametrize(
    "path", ["models.1.tasks.asr.wer", "models.1.score", "ranking.anchors.asr_wer.zero"]
)
def test_an_older_analysis_is_trusted_for_its_statistics_alone(run, path):
    forge(run, "report_edition", lambda _: "0" * 64)
    forge(run, "analysis_revision", lambda _: 1)
    forge(run, "ranking.standings.score.0.interval.low", lambda value: value - 1)
    found = checking.verify(run)
    assert found.faults == []
    assert "analysis revision 1" in str(found.unchecked)
    forge(run, path, lambda value: value + 1)
    assert verify(run)


@pytest.mark.parametrize(
    "changes",
    [{"schema": 99}, {"analysis_revision": 99}, {"harness_version": "99.0", "new_field": 1}],
    ids=str,
)
def test_a_newer_harnesss_run_is_called_that(run, changes):
    results = json.loads((run / "results.json").read_text())
    (run / "results.json").write_text(json.dumps(results | changes))
    with pytest.raises(InputError, match="newer harness"):
        verify(run)


@pytest.mark.parametrize(
    "path",
    [
        "models.1.layers.ss.test.2",
        "models.1.layers.ss.chosen",
        "models.1.linear_probes.ss.chosen.0",
        "models.1.linear_probes.ss.states.6.shares.0",
    ],
)
def test_an_edited_figure_of_a_linear_probe_fails(tmp_path, path):
    run = write_sample_run(tmp_path / "run", sample_results(2, probes="linear"))
    assert verify(run) == []
    forge(run, path, lambda value: value + 1)
    assert any(fault.startswith("results.json") for fault in verify(run))


@pytest.mark.parametrize("command", ["report", "compare"])
def test_no_figure_leaves_a_run_that_fails(harness, run, tmp_path, command):
    forge(run, "models.1.tasks.asr.wer", lambda _: 1.5)
    assert "recorded 1.5" in harness(command, run, "--out=again", status=1).stderr
    assert not (tmp_path / "again").exists()
