"""Identities that a rename or a move could change unseen."""

import grimp
import numpy as np
import pytest

from harness.basics.bundled import package_files
from harness.contract.stages import STAGES
from harness.corpora.mixing import ColouredNoise, LevelMixture, NoisySpeech, RecordedNoise
from harness.jobs.worker_source import stage_files
from harness.report.source_digest import report_edition
from harness.results.run import Settings
from harness.suites.prepare import prepare_suite
from harness.suites.recipe import load_suite
from harness.tasks.kinds import KINDS
from tests.support import ROOT

LEARNERS_STAGE = {"trained": "probe", "linear": "linear"}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_key_hashes_all_the_code_that_it_imports(stage):
    graph = grimp.build_graph("harness", cache_dir=None)
    entry_points = [STAGES[stage].entry_point] + [
        learner.entry_point
        for kind in KINDS.values()
        for probing, learner in kind.learners.items()
        if LEARNERS_STAGE[probing] == stage
    ]
    hashed = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in stage_files(stage)
    }
    starts = hashed | {entry_point.partition(":")[0] for entry_point in entry_points}
    reached = starts.union(*map(graph.find_upstream_modules, starts))
    assert reached - hashed - {"harness.worker"} == set()


def test_a_source_pattern_that_matches_nothing_is_an_error():
    assert len(report_edition()) == 64
    with pytest.raises(FileNotFoundError, match="renamed"):
        package_files("report/*.py", "renamed/*.py")


def test_mixtures_render_as_they_did_when_protocol_ids_were_first_given(data):
    first, second = sorted((data / "LibriSpeech").rglob("*.flac"))[:2]
    clips = [
        NoisySpeech("a", first, 32_000, RecordedNoise(data / "noise" / "rain.flac", 0.3), 5),
        NoisySpeech("b", first, 32_000, ColouredNoise(7, 1.0, 0.5), 0),
        LevelMixture("c", (first, second), 32_000, (-25, -30)),
    ]
    rendered = [clip.render()[0] for clip in clips]
    found = [[np.abs(each).mean(), each[1000], each[20_000]] for each in rendered]
    pinned = [
        [0.0621286, -0.00225012, -0.0719499],
        [0.08139, 0.0596939, -0.124248],
        [0.0404453, -0.000895588, -0.0792493],
    ]
    np.testing.assert_allclose(found, pinned, rtol=1e-4)


def test_a_released_recipe_keeps_its_protocol_id(store, data):
    suite = load_suite(str(ROOT / "tests" / "end_to_end" / "stored" / "schema-1-quick.yaml"))
    corpora = {"librispeech": data / "librispeech-slice", "noise": data / "noise"}
    prepared = prepare_suite(store, suite, corpora, Settings(suite="quick"))
    assert prepared.protocol == "quick-2a240109b064"
