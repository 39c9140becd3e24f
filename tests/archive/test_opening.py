import json
import shutil
import stat
import tempfile
import zipfile
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from harness.archive import contents
from harness.archive.opening import locate, read_results
from harness.errors import InputError


@contextmanager
def open_run(path):
    with locate(path) as found:
        yield SimpleNamespace(folder=found.folder, results=read_results(found.folder, path))


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def refusal(path):
    with pytest.raises(InputError) as caught, open_run(path):
        pass
    return str(caught.value)


def edit(run, change):
    results = json.loads((run / "results.json").read_text())
    change(results)
    (run / "results.json").write_text(json.dumps(results))


def test_a_run_opens_the_same_in_every_form(run, bag, archive, tmp_path, temporary):
    zipped_by_hand = tmp_path / "by-hand.zip"
    shutil.make_archive(tmp_path / "by-hand", "zip", run)
    with open_run(run) as original:
        assert original.folder == run
    for path in bag, bag / "data", archive, zipped_by_hand, run / "results.json":
        with open_run(path) as opened:
            assert opened.results == original.results
            assert (opened.folder / "locks" / "fairseq.lock").is_file()
    assert not any(temporary.iterdir())


def test_saved_images_are_not_unpacked(archive):
    with open_run(archive) as opened:
        assert not (opened.folder / "images").exists()


def test_what_is_not_a_run_is_explained(run, archive, tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent")
    assert "is not a run" in refusal(run / "locks")
    assert "not a zip file" in refusal(run / "report.html")
    archive.write_bytes(archive.read_bytes()[:5000])
    assert "download it again" in refusal(archive)
    zipfile.ZipFile(archive, "w").close()
    assert "is not a run" in refusal(archive)
    (run / "results.json").write_text('{"accuracy": 0.9}')
    assert "is not valid" in refusal(run)


def test_a_newer_schema_asks_for_a_newer_harness(run):
    edit(run, lambda results: results.update(schema=99, novelty=True))
    assert "has schema 99, so it comes from a newer harness" in refusal(run)


@pytest.mark.parametrize("name", ["../out.txt", "paper/../../out.txt", "{tmp}/out.txt", "..\\out"])
def test_a_member_outside_the_folder_is_refused(archive, tmp_path, name):
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr(name.format(tmp=tmp_path), "text")
    assert "outside its folder" in refusal(archive)
    assert not list(tmp_path.rglob("out*"))


def test_links_are_refused(run, archive, tmp_path):
    link = zipfile.ZipInfo("paper/data/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr(link, str(tmp_path))
    (run / "link").symlink_to(tmp_path)
    assert "is a link" in refusal(archive)
    assert "is a link" in refusal(run)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_members_of_one_name_are_refused(archive):
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr("paper/data/results.json", "{}")
    assert "same name" in refusal(archive)


def test_results_that_name_a_folder_outside_the_run_are_refused(run):
    edit(run, lambda results: results["models"][0].update(folder="../elsewhere"))
    assert "outside the run" in refusal(run)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES", "MAX_IMAGE_BYTES"])
def test_a_run_past_a_limit_is_refused(run, archive, monkeypatch, limit):
    monkeypatch.setattr(contents, limit, 5)
    assert "limit" in refusal(archive)
    if limit != "MAX_IMAGE_BYTES":
        assert "limit" in refusal(run)
