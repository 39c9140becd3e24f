import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.environments.families import FAMILIES, SHARED_LOCK, Family
from harness.errors import InputError
from harness.runtimes.layers import INSTALL_SCRIPT, BuildFile, Layer
from tests.runtimes.support import TORCHAUDIO, family_with, pin

RECIPE = BuildFile(INSTALL_SCRIPT, "base")
[SHARED] = RECIPE.layers(TORCHAUDIO)


def hashes(text):
    return set(re.findall(r"sha256:\w+", text))


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_stands_on_the_same_torch_layer_and_loses_no_package(name):
    family = Family.bundled(name)
    first, *rest = RECIPE.layers(family)
    own = "".join(layer.requirements for layer in rest)
    assert first == SHARED
    assert hashes(first.requirements + own) == hashes(family.lock.read_text())
    assert not re.search(r"(?m)^(torch|nvidia-.*)==", own)


def test_a_shared_pin_that_only_windows_needs_is_installed_for_a_family_that_needs_it():
    assert re.search(r"(?m)^colorama==\S+ ; sys_platform == 'win32'", SHARED.requirements)
    assert re.search(
        r"(?m)^colorama==\S+ --hash", RECIPE.layers(Family.bundled("fairseq"))[1].requirements
    )


def test_a_lock_as_an_editor_saves_it_divides_the_same_way(tmp_path):
    clean = Family.bundled("transformers")
    text = "\ufeff# mine\n\n" + clean.lock.read_text().replace("\ntorch==", "\n  # via x\nTorch==")
    (tmp_path / "a.lock").write_bytes(text.replace("\n", "\r\n").encode())
    saved = RECIPE.layers(Family("a", tmp_path / "a.lock"))
    assert saved[0] == SHARED
    assert saved[1].requirements == RECIPE.layers(clean)[1].requirements


def test_a_lock_with_another_torch_does_not_get_the_shared_one(tmp_path):
    text = re.sub(r"(?m)^torch==\S+", "torch==2.0.0", SHARED_LOCK.read_text())
    [layer] = RECIPE.layers(family_with(tmp_path, text, shared=False))
    assert "torch==2.0.0 " in layer.requirements
    assert layer.key != SHARED.key


def test_a_key_follows_contents_and_not_names(tmp_path):
    copy = family_with(tmp_path, "", shared=True)
    assert RECIPE.key(copy) == SHARED.key
    assert BuildFile(INSTALL_SCRIPT, "another base").key(copy) != SHARED.key
    changed = family_with(tmp_path, pin("tabulate", "fairseq"), shared=True)
    assert RECIPE.key(changed) != SHARED.key


def test_a_file_that_is_no_lock_is_named(tmp_path):
    with pytest.raises(InputError, match=r"own\.lock is not a lock file"):
        RECIPE.layers(family_with(tmp_path, "two words\n", shared=False))


def test_an_unreadable_ca_bundle_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(InputError, match=r"SSL_CERT_FILE names .*absent\.pem"):
        SHARED.context()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_only_network_settings_reach_the_installer_and_they_arrive_unchanged(text):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
            patch.delenv(name, raising=False)
        for name in ("https_proxy", "PIP_INDEX_URL", "HF_TOKEN"):
            patch.setenv(name, text)
        settings = Layer("a", "key", "family", {}).context()["settings"]
    script = settings + b'printf %s "$https_proxy|$UV_DEFAULT_INDEX|$HF_TOKEN"'
    assert subprocess.check_output(["/bin/sh", "-c", script], env={}) == f"{text}|{text}|".encode()


def test_a_build_says_how_much_it_installs():
    shared, own = RECIPE.layers(Family.bundled("probes"))
    assert shared.announcement() == "Building the torch image (once, about 7 GB)."
    assert re.fullmatch(r"Building the probes image \(once, \d packages\)\.", own.announcement())
