from pathlib import Path

import pytest

from harness.basics.yaml_file import yaml_text
from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.manifest import Manifest
from harness.models.model import Model
from harness.pipeline.command import public_command
from harness.pipeline.plan import outline
from harness.pipeline.privacy import Scrubber
from harness.pipeline.request import Request
from harness.pipeline.resolution import resolve_targets
from tests.end_to_end.support import write_model


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ('File "/home/A User/code/a.py", line 3', 'File ".../code/a.py", line 3'),
        ("No /data/project-x/a.pt.", "No .../a.pt."),
        ("in /scratch/group/auser/runs", "in .../runs"),
        ("https://me:pw@a.test/f.pt?token=1 failed", "https://a.test/f.pt failed"),
        (
            "see [https://a.test] or file:///data/project-x/a",
            "see [https://a.test] or file://.../a",
        ),
        ("token hf_" + "x" * 34, "token ..."),
        ("/opt/site/torch/nn.py, 3/4 done", "/opt/site/torch/nn.py, 3/4 done"),
    ],
)
def test_folders_names_and_tokens_are_hidden(monkeypatch, text, public):
    monkeypatch.setenv("HOME", "/home/A User")
    monkeypatch.setenv("LOGNAME", "auser")
    assert Scrubber([Path("/data/project-x")])(text) == public


def test_the_command_keeps_its_options_but_not_its_folders():
    request = Request(
        ["manifests/a.yaml", "/home/me/b.pt", "org/model", "Clinic/c.pt"],
        suite="Clinic/recipe.yaml",
        audio="patient-anna",
        data=["noise=~/n"],
        dataset={"calls": "patients/jones.csv"},
        out="../me/o",
        normalize=False,
        executor="slurm",
        account="x",
    )
    assert " ".join(public_command(request, "run")) == (
        "harness run manifests/a.yaml .../b.pt org/model .../c.pt --data noise=... --audio ... "
        "--out .../o --no-normalize --suite .../recipe.yaml --dataset calls=... --executor slurm "
        "--account ..."
    )


def test_a_relative_folder_is_hidden_in_messages_but_not_where_it_is_a_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scrub = Scrubber.of_run(outline("run", Request("Clinic/c.pt")), Path("/store"), [])
    assert scrub(f"Clinic/c.pt, {tmp_path}/Clinic/d.pt") == ".../c.pt, .../d.pt"
    assert scrub("A Clinic") == "A Clinic"


@pytest.mark.parametrize(
    ("image", "public"),
    [
        ("docker-archive:/home/me/base.tar", "docker-archive:.../base.tar"),
        ("me:pw@registry.test/base:1", "registry.test/base:1"),
        ("ubuntu@sha256:0123", "ubuntu@sha256:0123"),
    ],
)
def test_the_command_keeps_no_secret_of_an_address_or_an_image(image, public):
    request = Request("https://me:pw@a.test/f.pt?token=1", base_image=image)
    assert public_command(request, "run")[2:] == ["https://a.test/f.pt", "--base-image", public]


@pytest.mark.parametrize(
    "options",
    [
        {"store": "s3://key:hunter22@bucket/x"},
        {"db": {"url": ["postgres://me:hun/ter22@host/x"]}},
        {"store": "gs://bucket/x?X-Goog-Signature=hunter22"},
        {"api_key": "hunter22"},
        {"apiKey": "hunter22"},
        {"AWS_SECRET_ACCESS_KEY": "hunter22"},
        {"hub": {"token": "hunter22"}},
        {"credentials": {"user": "me", "phrase": "hunter22"}},
        {"headers": {"X-Api-Key": "hunter22"}},
        {"pin": 20122},
        {"api_keys": ["hunter22"]},
        {"api_key_2": "hunter22"},
        {"key": "hunter22"},
        {"arguments": ["--password", "hunter22"]},
        {"db": "admin:hunter22@db.test/x"},
        {"connect": "Server=x;Password=hunter22;"},
        {"arguments": ["--token=hunter22"]},
        {"anything": "sk-" + "hunter22" * 3},
    ],
    ids=str,
)
def test_no_form_of_secret_stays_in_a_manifest_or_a_log_that_quotes_it(options):
    manifest = Manifest(name="a", family="torchaudio", adapter="a.py:f", options=options)
    model = Model(manifest, None, ModelSpec(family="torchaudio"))
    scrub = Scrubber.of_run(outline("run", Request("a.yaml")), Path("/store"), [model])
    assert "22" not in yaml_text(scrub.manifest(manifest)) + scrub(f"Given {options}")


def test_a_models_own_keys_and_tokens_are_kept():
    options = {
        "state_key": "ema",
        "key_dim": 64,
        "num_tokens": 5,
        "pad_token": "<p>",
        "cls_token": True,
        "low_pass": 4000,
        "samples_per_token": 320,
        "key": "last_hidden_state",
    }
    manifest = Manifest(name="a", family="torchaudio", adapter="a.py:f", options=options)
    assert Scrubber([]).manifest(manifest) == manifest


@pytest.mark.parametrize(
    "address", ["me:hunter22@a.test/w.pt", "hunter22@a.test/w.pt", "a.test/w.pt?v=1&sig=hunter22"]
)
def test_source_with_a_password_is_refused_before_it_could_be_published(store, tmp_path, address):
    manifest = write_model(tmp_path, "tiny", in_build=f"source = 'https://{address}'")
    with pytest.raises(InputError, match=r"tiny_adapter\.py:\d+ holds a password"):
        resolve_targets(outline("profile", Request(manifest)), store)
