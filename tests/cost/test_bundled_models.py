"""The libraries' own models, run in their pinned environments, against the published integers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.analysis.cost import summarise
from harness.analysis.published import leaderboard
from harness.contract.audio import Length
from harness.contract.cost import ProfileJob, ProfileResult
from harness.corpora.profiling import standard_lengths
from harness.jobs.execute import Executor
from harness.models.model import resolve
from harness.models.targets import bundled_manifests, read_target
from harness.runtimes.venv import VenvRuntime
from tests.support import new_store

TARGETS = {
    target.manifest.published: target
    for target in map(read_target, bundled_manifests())
    if target.manifest.published
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    store = new_store(tmp_path_factory.mktemp("bundled") / "store")
    executor = Executor(store, VenvRuntime(store), cores=1)
    utterances = standard_lengths().utterances
    lengths = [Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in utterances]

    def run(target):
        model = resolve(target, store, weights=False)
        job = ProfileJob(model=model.spec, lengths=lengths)
        return executor.run(job, model.family, model=model.name, label="profile")

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(TARGETS, pool.map(run, TARGETS.values()), strict=True))


@pytest.fixture(scope="module")
def costs(finished):
    return {name: summarise(job.result(ProfileResult)) for name, job in finished.items()}


@pytest.mark.parametrize("row", leaderboard(), ids=lambda row: row.name)
def test_published_integers_are_reproduced(costs, row):
    cost = costs[row.name]
    assert (cost.params, cost.superb_macs) == (row.params, row.superb_macs)
    assert {name: each.superb_macs for name, each in cost.buckets.items()} == row.buckets
    assert (cost.method, cost.exact) == ("shapes", True)


def test_wav2vec2_and_its_heads(costs):
    cost = costs["wav2vec 2.0 Base"]
    assert (cost.params, cost.used_params, cost.nonzero_params) == (95_044_608, 94_370_944, None)
    assert (cost.upstream_macs, cost.superb_macs) == (1_665_522_780_160, 1_669_156_022_848)
    assert cost.downstream_macs == {
        "asr": 49_463_083_008,
        "sid": 16_539_648,
        "se": 120_973_810_176,
        "ss": 64_967_146_496,
    }
    assert cost.head_params == {"asr": 4_419_872, "sid": 518_371, "se": 5_387_009, "ss": 5_781_506}
    full = {t: sum(u.full_downstream_macs[t] for u in cost.utterances) for t in cost.total_macs}
    assert full == {
        "asr": 480_288_374_784,
        "sid": 2_216_779_776,
        "se": 573_548_722_432,
        "ss": 578_735_829_504,
    }
    assert cost.mix_macs == 13 * 768 * sum(each.frames for each in cost.utterances)


def test_distilhubert(costs):
    cost = costs["DistilHuBERT"]
    assert (cost.params, cost.superb_macs, cost.method) == (27_034_752, 825_640_705_120, "shapes")


def test_only_cpc_carries_the_recurrent_fault_and_its_headline_is_true(costs):
    assert [name for name, cost in costs.items() if cost.recurrent_fault] == ["modified CPC"]
    assert costs["modified CPC"].upstream_macs == 149_199_224_832


def test_no_model_needs_4_gb(finished):
    assert max(job.record.environment.peak_memory_bytes for job in finished.values()) < 4e9
