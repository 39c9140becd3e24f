import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.contract.stages import STAGES
from harness.errors import HarnessError
from harness.store.entries import HUB_MARK, LOCKS, SEAL_FILE, Store
from harness.store.pruning import KINDS, prune

KEY = "a" * 64


@pytest.fixture
def store(tmp_path):
    """One that shares nothing with other tests, since these prune it."""
    return Store(tmp_path / "store")


def write_two_files(folder):
    (folder / "one").write_text("1")
    (folder / "two").write_text("2")


def test_interrupted_work_is_kept_for_resuming_but_never_passes_as_finished(store):
    def fail_halfway(folder):
        (folder / "half").write_text("done")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.ensure("extract", KEY, fail_halfway)
    assert not store.has("extract", KEY)
    assert (store.ensure("extract", KEY, write_two_files).path / "half").exists()


def test_a_forced_job_that_fails_leaves_the_stored_result(store):
    store.ensure("extract", KEY, write_two_files)
    with pytest.raises(ZeroDivisionError):
        store.ensure("extract", KEY, lambda folder: 1 / 0, made_by="run")
    assert store.has("extract", KEY)


def test_a_forced_run_ignores_others_work_but_resumes_its_own(store):
    def leave(name):
        def fill(folder):
            (folder / name).touch()
            raise KeyboardInterrupt

        return fill

    store.ensure("extract", KEY, write_two_files)
    for run in ("earlier", "this"):
        with pytest.raises(KeyboardInterrupt):
            store.ensure("extract", KEY, leave(run), made_by=run)
    first, again = (store.ensure("extract", KEY, write_two_files, made_by="this") for _ in range(2))
    assert (first.reused, again.reused) == (False, True)
    assert ((first.path / "earlier").exists(), (first.path / "this").exists()) == (False, True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "one").write_text("7"),
        lambda folder: (folder / "two").unlink(),
        lambda folder: (folder / SEAL_FILE).write_bytes(b"\xff"),
        lambda folder: (folder / SEAL_FILE).unlink(),
    ],
)
def test_a_damaged_entry_is_named_and_made_again(store, damage, capsys):
    damage(store.ensure("extract", KEY, write_two_files).path)
    entry = store.ensure("extract", KEY, write_two_files)
    assert not entry.reused
    assert (entry.path / "one").read_text() == "1"
    assert "is damaged" in capsys.readouterr().err


def test_work_that_many_want_at_once_is_done_once(store):
    def slowly(folder):
        time.sleep(0.1)
        write_two_files(folder)

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda _: store.ensure("extract", KEY, slowly), range(4)))
    assert sorted(entry.reused for entry in entries) == [False, True, True, True]


def test_too_little_disk_is_refused_with_the_need(store):
    with pytest.raises(HarnessError, match=r"Extracting needs 1,000,000\.00 GB.*HARNESS_HOME"):
        store.require_space(10**15, "Extracting")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize("kind", KINDS)
def test_pruning_spares_whatever_else_shares_the_store(store, tmp_path, kind):
    mine = {
        "runs/a/results.json": "{}",
        f"{kind}/mine/a.wav": "sound",
        f"{kind}/{'b' * 64}": "a file named by its hash",
        f"{kind}/{'c' * 64}/a.wav": "sound",
        f"{kind}/{'c' * 64}.partial/a.wav": "sound",
        f"{kind}/{'d' * 64}/{SEAL_FILE}": '{"species": "harbour"}',
        f"{kind}/{'e' * 64}/{SEAL_FILE}": "[1]",
        f"{kind}/models--me--model/snapshots/abc/config.json": "{}",
        "../elsewhere/a.wav": "sound",
    }
    write(store.root, mine)
    with store.hold(kind, "f" * 64), store.hold(kind, "models--me--model"):
        store.path(kind, "f" * 64).symlink_to(tmp_path / "elsewhere")
    store.ensure("audio", KEY, lambda folder: (folder / "link").symlink_to(tmp_path / "elsewhere"))

    assert sum(removed.entries for removed in prune(store, KINDS, 0)) == 1
    assert {name: (store.root / name).read_text() for name in mine} == mine
    assert store.path(kind, "f" * 64).is_symlink()


@pytest.mark.parametrize("stage", STAGES)
def test_every_stages_entries_are_pruned_whether_whole_cut_or_copied_in(store, stage):
    whole = store.ensure(stage, KEY, write_two_files).path
    shutil.copytree(whole, whole.with_name("b" * 64))
    with pytest.raises(ZeroDivisionError):
        store.ensure(stage, "c" * 64, lambda folder: 1 / 0)
    prune(store, KINDS, 0)
    assert [path.name for path in whole.parent.iterdir()] == [LOCKS]


def test_a_hub_repository_is_pruned_only_if_all_of_it_was_fetched_by_the_harness(store):
    fetched = {HUB_MARK: "abc/config.json\nabc/cut.bin\n", "snapshots/abc/config.json": "{}"}
    write(store.path("hub", "models--a--ours"), fetched)
    write(store.path("hub", "models--a--shared"), {**fetched, "snapshots/abc/vocab.json": "{}"})
    prune(store, ["hub"], 0)
    assert [path.name for path in (store.root / "hub").iterdir()] == ["models--a--shared"]


def test_pruning_by_age_keeps_recent_entries(store):
    old, new = (store.ensure("extract", letter * 64, write_two_files).path for letter in "ab")
    os.utime(old, (0, time.time() - 8 * 86_400))
    assert prune(store, ["extract"], 7)[0].entries == 1
    assert (old.exists(), new.exists()) == (False, True)


def test_pruning_is_refused_while_a_run_uses_the_store(store):
    with store.in_use(), store.in_use(), pytest.raises(HarnessError, match="A run is using"):
        prune(store, KINDS, 0)
