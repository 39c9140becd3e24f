"""Whisper without its padding is asked for, named, recorded and made again."""

import json

from tests.end_to_end.support import VENV, models_of


def test_it_applies_to_the_targets_that_pad(harness, tmp_path):
    folder = tmp_path / "checkpoint"
    folder.mkdir()
    config = {"model_type": "whisper", "d_model": 24, "encoder_layers": 2}
    (folder / "config.json").write_text(json.dumps(config))
    asked = ("--unpadded", "--depth", 1, "--json", "--out", "flag")
    models = models_of(harness("profile", folder, "fbank", *asked, *VENV))
    assert {name: model["unpadded"] for name, model in models.items()} == {
        "checkpoint (unpadded) (depth 1)": True,
        "fbank": False,
    }
    harness("verify", "flag")
    assert "no target is one" in harness("profile", "fbank", "--unpadded", *VENV, status=2).stderr


def test_a_manifest_may_ask_for_it_beside_the_published_model(harness, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "name: whisper-tiny\nfamily: transformers\nunpadded: true\narchitecture:\n"
        "  {model_type: whisper, d_model: 384, encoder_layers: 4, encoder_attention_heads: 6}\n"
    )
    done = harness("profile", "whisper-tiny", "mine.yaml", "--json", "--out", "both", *VENV)
    costs = {name: model["cost"]["upstream_macs"] for name, model in models_of(done).items()}
    assert {name: round(macs / 1e9) for name, macs in costs.items()} == {
        "whisper-tiny": 593,
        "whisper-tiny (unpadded)": 104,
    }
    again = models_of(harness("reproduce", "both", "--json", *VENV))
    assert {name: model["cost"]["upstream_macs"] for name, model in again.items()} == costs
