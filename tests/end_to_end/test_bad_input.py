"""Each gets one clear message, exit status 2, no traceback, and leaves no run behind."""

import shutil

import pytest
import soundfile

from tests.end_to_end.support import VENV

RECORDING = "test-clean/672/122797/672-122797-0033.flac"


@pytest.fixture
def refused(harness, tmp_path):
    def run(*arguments):
        done = harness(*arguments, *VENV, status=2)
        assert done.stderr.count("Error:") == 1
        assert not done.stdout
        assert not list(tmp_path.glob("runs/*"))
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run wav2vek2", "Did you mean 'wav2vec2'?"),
        ("run modle.yaml", "Did you mean 'model.yaml'?"),
        ("run model.yaml", "model.yaml:2: unknown family 'fairsec'. Did you mean 'fairseq'?"),
        ("run fbank --data librispech=.", "Did you mean 'librispeech'?"),
        ("run fbank --data librispeech=absent", "absent is not a folder"),
        ("run fbank --suite quik", "Did you mean 'quick'?"),
        ("run fbank --suite quick --tasks asr,sd", "Did you mean 'sid'?"),
        ("run fbank --seeds 3", "Add --suite quick"),
        ("run fbank --suite linear --seeds 3", "linear ones have no seed"),
        ("run fbank --suite cost.yaml", "'cost' is the suite without probes"),
        ("run fbank --dataset a.csv", "is not NAME=PATH"),
        ("run fbank --dataset asr=a.csv", "'asr-1'"),
        ("run fbank --dataset mine=a.csv", "a.csv"),
        ("run fbank --depth four", "no number of blocks"),
        ("run fbank --jobs 0", "Give at least 1"),
        ("screen fbank --max-macs lots", "is not an amount"),
        ("run fbank --partition gpu", "Add --executor slurm"),
        ("run fbank --suite quick --fraction 0", "not a share"),
        ("run fbank --suite quick --fraction 10", "0.1 for a tenth"),
        ("run fbank --suite quick --fraction nan", "not a share"),
        ("run fbank --device cuda:99", "GPUs are visible"),
        ("run fbank --with-image", "the venv runtime has none"),
        ("run fbank --out . --force", "already exists and is not empty"),
        ("run fbank --out paper.zip --archive", "Leave off .zip"),
        ("run fbank --data librispeech=~nobody-here", "is not a folder"),
        ("profile https://me:pw@a.test/f.pt?token=1", "https://a.test/f.pt is an address"),
        ("profile fbank fbank", "already used"),
        ("profile someone/model", "someone/model is not stored"),
        ("profile notes.pt", "notes.pt"),
    ],
)
def test_bad_arguments(refused, tmp_path, arguments, message):
    (tmp_path / "model.yaml").write_text("name: a\nfamily: fairsec\ncheckpoint: notes.pt\n")
    (tmp_path / "cost.yaml").write_text("extends: quick\nname: cost\n")
    (tmp_path / "notes.pt").write_text("not a checkpoint")
    assert message in refused(*arguments.split())


def _shorten(file):
    samples, rate = soundfile.read(file)
    soundfile.write(file, samples[:-160], rate)


@pytest.mark.parametrize(
    "damage",
    [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:9000]), _shorten],
    ids=["missing", "truncated", "wrong length"],
)
def test_a_wrong_recording_is_named(refused, data, tmp_path, damage):
    for file in (data / "LibriSpeech").rglob("*.flac"):
        copy = tmp_path / "corpus" / file.relative_to(data / "LibriSpeech")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    damage(tmp_path / "corpus" / RECORDING)
    assert RECORDING in refused("run", "fbank", "--data=librispeech=corpus")
