"""Workers that are forked from a server."""

from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.features import ExtractJob, ExtractResult
from harness.corpora.profiling import standard_lengths
from harness.errors import HarnessError
from harness.jobs.servers import Servers
from harness.models.model import resolve
from harness.models.targets import read_target
from tests.end_to_end.support import write_model
from tests.upstreams.models import audio_set, noise


@pytest.fixture
def served(executor):
    with closing(Servers()) as servers:
        yield replace(executor, servers=servers, force=True)


def count(executor, manifest):
    model = resolve(read_target(str(manifest)), executor.store, weights=True)
    job = ProfileJob(model=model.spec, lengths=standard_lengths().lengths[:1])
    return executor.run(job, model.family, model="-", label="-").result(ProfileResult)


def servers():
    return [each for each in psutil.Process().children() if "--serve" in each.cmdline()]


def test_features_have_the_bits_of_a_worker_of_its_own(executor, served, whisper_tiny, tmp_path):
    model = resolve(read_target("whisper-tiny"), executor.store, weights=True)
    audio = audio_set(tmp_path / "audio", {"a": noise(9000), "b": noise(20_000, 1)})
    job = ExtractJob(model=model.spec, audio=audio, form="raw")
    count(served, "whisper-tiny")  # The server has imported another stage too.
    alone, forked = (
        each.run(job, model.family, model="-", label="-").result(ExtractResult)
        for each in (executor, served)
    )
    assert (forked, len(servers())) == (alone, 1)


def test_nothing_passes_from_one_job_to_the_next_and_no_process_is_left(served, tmp_path):
    leaves_marks = (
        "import tempfile\n"
        "assert not hasattr(torch, 'mark') and 'MARK' not in os.environ\n"
        "torch.mark = os.environ['MARK'] = tempfile.gettempdir() + '/mark'\n"
        "os.mkdir(torch.mark)"
    )
    manifests = [write_model(tmp_path, f"m{n}", width=n, in_build=leaves_marks) for n in (8, 16)]
    assert [count(served, each).width for each in manifests] == [8, 16]
    served.servers.close()
    assert servers() == []


def test_a_worker_s_end_is_explained_and_a_server_s_is_survived(served, tmp_path):
    with pytest.raises(HarnessError, match=r"(?s)status 7.*last words"):
        count(served, write_model(tmp_path, "a", in_build="print('last words'); os._exit(7)"))
    (server,) = servers()
    server.kill()
    assert count(served, write_model(tmp_path, "b")).width == 16
