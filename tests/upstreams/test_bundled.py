"""Each bundled manifest builds with no download. The cost tests check the published figures."""

import re

import pytest

from harness.basics.yaml_file import read_yaml
from harness.contract.model import ModelSpec
from harness.models.manifest import Manifest
from harness.worker.upstreams.load import load_upstream
from tests.support import ROOT, WAV2VEC2_960H, WHISPER_TINY
from tests.upstreams.models import folder_spec, load, noise

# States, frames and width for 2,000 samples.
BASE, LARGE = (13, 6, 768), (25, 6, 1024)
SHAPES = {
    "fbank": (1, 11, 240),
    "modified-cpc": (2, 12, 256),
    "tera": (4, 13, 768),
    "distilhubert": (6, 6, 768),
    "whisper-tiny": (5, 7, 384),
    **dict.fromkeys(["decoar2", "wav2vec2", "hubert", "wavlm", "wavlm-base-plus"], BASE),
    **dict.fromkeys(["data2vec", "wav2vec2-960h"], BASE),
    **dict.fromkeys(["wav2vec2-large", "hubert-large", "wavlm-large"], LARGE),
}


def read(name):
    manifest = read_yaml(ROOT / "manifests" / f"{name}.yaml", Manifest)
    return manifest, ModelSpec(
        **manifest.model_dump(include={"family", "architecture", "normalize"})
    )


@pytest.mark.parametrize("name", SHAPES)
def test_a_manifest_gives_the_protocol_s_states(name, fairseq, s3prl):
    manifest, spec = read(name)
    call = {"fairseq": fairseq, "s3prl": s3prl}.get(spec.family, lambda run, *given: run(*given))
    loaded = call(load, spec, noise(2000))
    assert manifest.name == name
    assert loaded.states.shape == SHAPES[name]
    assert loaded.states.isfinite().all()
    assert loaded.has_weights == (manifest.checkpoint is None) == (name == "fbank")


@pytest.mark.parametrize(
    ("name", "source"), [("wav2vec2-960h", WAV2VEC2_960H), ("whisper-tiny", WHISPER_TINY)]
)
def test_an_architecture_is_that_of_its_released_checkpoint(name, source, request):
    manifest, spec = read(name)
    assert (manifest.checkpoint.hub, manifest.checkpoint.revision) == source
    released = folder_spec(request.getfixturevalue(name.replace("-", "_")))
    ours, theirs = (load_upstream(each, weights=False) for each in (spec, released))
    assert ours.normalize == theirs.normalize
    assert re.sub("Dropout.*", "", repr(ours)) == re.sub("Dropout.*", "", repr(theirs))
