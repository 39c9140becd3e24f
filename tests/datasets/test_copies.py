import numpy as np
import pytest
import soundfile
import soxr

from harness.basics.sets import connected
from harness.corpora.decode import decode
from harness.suites.own.copies import alike, fingerprint
from tests.corpora.encodings import by_ffmpeg
from tests.datasets.made import load, refusal, write_table


def trimmed(samples):
    power = np.convolve(samples**2, np.ones(400), "same")
    loud = np.flatnonzero(power > power.max() / 1000)
    return samples[loud[0] : loud[-1]]


def copies_of(source, folder):
    samples, stem = decode(source), folder / source.stem
    altered = {
        "quiet": (samples * 0.3, 16_000),
        "padded": (np.pad(samples, (3333, 8000)), 16_000),
        "trimmed": (trimmed(samples), 16_000),
        "resampled": (soxr.resample(samples * 0.9, 16_000, 11_025), 11_025),
    }
    for name, (changed, rate) in altered.items():
        soundfile.write(f"{stem}-{name}.wav", changed, rate)
    mp3 = by_ffmpeg("mp3", "libmp3lame", samples * 0.9, 44_100)
    stem.with_suffix(".mp3").write_bytes(mp3)
    return [source, *folder.glob(f"{source.stem}*")]


@pytest.fixture
def rows(data, tmp_path):
    sources = sorted((data / "fsdd").rglob("*.wav"))[::110]
    sources += sorted((data / "emodb").rglob("*.flac"))[::56]
    return [
        {"path": path, "label": "ab"[n % 2]}
        for n, source in enumerate(sources)
        for path in copies_of(source, tmp_path)
    ]


def source(clip):
    return clip.path.stem.partition("-")[0]


def test_altered_copies_are_one_unit(rows, tmp_path):
    task = load(write_table(tmp_path / "t.csv", rows))
    assert len({(source(clip), task.groups[clip.id]) for clip in task.clips}) == 10
    assert "10 sets of copies kept apart in 5 folds" in task.summary[0]
    for fold in task.folds:
        assert sum(len(set(map(source, part))) for part in fold.values()) == 10


def test_a_given_split_does_not_train_on_copies_of_what_it_tests(rows, tmp_path):
    rows = [row | {"split": "train" if n > 18 else "test"} for n, row in enumerate(rows)]
    task = load(write_table(tmp_path / "t.csv", rows))
    (fold,) = task.folds
    assert [len(set(map(source, fold[name]))) for name in ("test", "dev", "train")] == [4, 2, 4]
    assert "left out of training" in task.method


def test_a_class_of_nothing_but_copies_is_refused(rows, tmp_path):
    rows[:6] = [row | {"label": "c"} for row in rows[:6]]
    assert "overlap or copy no others" in refusal(write_table(tmp_path / "t.csv", rows))


@pytest.mark.parametrize("folder", ["fsdd/recordings", "emodb/audio"])
def test_different_takes_are_far_from_being_copies(data, folder):
    files = [path for path in (data / folder).rglob("*") if path.is_file()]
    prints = np.array([fingerprint(decode(path))[0] for path in files])
    assert np.triu(prints @ prints.T, 1).max() < 0.965


def test_silence_and_steady_tones_are_no_copies_of_each_other():
    tone = np.sin(np.arange(8000, dtype="f4") * 0.2) * np.hanning(8000).astype("f4")
    assert fingerprint(tone) is None
    assert fingerprint(np.zeros(8000, "f4")) is None


def test_copies_are_found_among_many_clips_in_few_pairs():
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.concatenate([np.arange(6000), np.arange(2000), [0] * 2000]))
    prints = rng.normal(size=(6000, 64))
    prints /= np.linalg.norm(prints, axis=1, keepdims=True)
    lengths = rng.uniform(1, 2, 6000)[sources] * rng.uniform(1, 1.02, len(sources))
    pairs = list(alike(prints[sources].astype("f2"), lengths))
    sets = connected(range(len(sources)), pairs)
    assert len(sets) == 6000
    assert all(len(set(sources[members])) == 1 for members in sets)
    assert len(pairs) < 3 * len(sources)
