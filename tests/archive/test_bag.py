import json
import subprocess
import zipfile

import bagit
import jsonschema
import pytest

from harness.archive.bag import pack
from harness.archive.schema import json_schema
from harness.errors import HarnessError, InputError
from tests.samples import renew_checksums, sample_results
from tests.support import ROOT


def test_the_bagit_library_validates_the_bag(bag):
    assert bagit.Bag(str(bag)).validate()
    assert (bag / "data/images/fairseq.tar").read_bytes() == b"layers" * 100


def test_sha256sum_checks_a_run_folder_and_a_bags_payload(run, bag):
    (run / "Übersicht 1.txt").write_text("accents and spaces")
    renew_checksums(run)
    for folder, name in (run, "Übersicht 1.txt"), (bag / "data", "images/fairseq.tar"):
        checked = subprocess.check_output(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=folder)
        assert f"{name}: OK".encode() in checked


def test_the_archive_says_nothing_of_this_machine(archive, tmp_path):
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            assert member.filename.startswith("paper/")
            assert (member.extra, member.date_time[0]) == (b"", 1980)
            assert str(tmp_path).encode() not in zipped.read(member)


def test_zip_is_added_to_the_name_unless_it_is_there(run, tmp_path):
    assert pack(run, run, {}) == tmp_path / "moved run.zip"
    assert pack(run, tmp_path / "v1.2", {}).name == "v1.2.zip"
    assert pack(run, tmp_path / "new" / "v1.zip", {}).name == "v1.zip"


def test_an_existing_file_is_never_overwritten(run, archive):
    before = archive.read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        pack(run, archive, {})
    assert archive.read_bytes() == before


def test_an_archive_cannot_go_inside_its_run(run):
    with pytest.raises(InputError, match="inside the run"):
        pack(run, run / "self.zip", {})


def test_packing_does_not_give_a_changed_run_fresh_checksums(run, tmp_path):
    (run / "report.md").write_text("better figures")
    with pytest.raises(HarnessError, match=r"report\.md"):
        pack(run, tmp_path / "paper", {})
    assert not (tmp_path / "paper.zip").exists()


def test_the_published_schema_is_current():
    published = (ROOT / "docs" / "results.schema.json").read_text()
    assert published == json_schema(), "python -m harness.archive.schema > docs/results.schema.json"


def test_results_validate_against_the_schema_and_a_fractional_count_does_not(run):
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    validator.validate(json.loads((run / "results.json").read_text()))
    costs = sample_results(1, probes=False).model_dump(mode="json", by_alias=True)
    validator.validate(costs)
    costs["models"][0]["cost"]["upstream_macs"] = 1.5
    assert not validator.is_valid(costs)
