import json
import os

from tests.corpora.encodings import FILES
from tests.end_to_end.support import VENV


def test_odd_files_in_a_folder_with_a_latin_1_name_are_profiled_whole(harness, tmp_path):
    folder = tmp_path / os.fsdecode(b"donn\xe9es")
    folder.mkdir()
    for name in ("chained.ogg", "piped.flac", "alac.m4a"):
        (folder / (os.fsdecode(b"\xe9t\xe9: ") + name)).write_bytes(FILES[name]())
    harness(
        "run", "fbank", "--audio", folder, "--out", "run", "--archive", "--include-private", *VENV
    )
    results = json.loads((tmp_path / "run" / "results.json").read_bytes())
    assert {each["id"]: each["samples"] for each in results["utterance_set"]["utterances"]} == {
        f"\\xe9t\\xe9: {name}": 64_000 for name in ("alac.m4a", "chained.ogg", "piped.flac")
    }
    harness("verify", "run")
