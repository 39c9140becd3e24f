"""What every pinned runtime must do alike."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Timer

import pytest

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.model import Adapter, ModelSpec
from harness.errors import HarnessError
from harness.jobs.execute import Executor
from harness.models.checkpoints import local_checkpoint
from harness.runtimes.base import Exit
from harness.store.entries import Store
from tests.end_to_end.support import wait_for
from tests.runtimes.support import TORCHAUDIO, WAIT_FOR_HOST, processes_naming, python, run

ADAPTER = b"""
import json, pathlib, torch

class Tiny(torch.nn.Conv1d):
    def forward(self, waveform):
        return [super().forward(waveform[:, None]).transpose(1, 2)]

def build(checkpoint):
    width = json.loads(pathlib.Path(checkpoint, "config.json").read_text())["width"]
    return Tiny(1, width, 400, 320)
"""


@pytest.fixture
def odd_store(tmp_path):
    """Its path fits no PYTHONPATH, no mount that is written as one string, and no JSON."""
    return Store(tmp_path / os.fsdecode(b'12:30, "caf\xe9"'))


@pytest.fixture
def job(odd_store, tmp_path):
    """Its checkpoint is laid out as a Hub cache is: links to files outside the folder."""
    snapshot, blob = tmp_path / "snapshots" / "main", tmp_path / "blobs" / "1f"
    snapshot.mkdir(parents=True)
    blob.parent.mkdir()
    blob.write_text('{"width": 16}')
    (snapshot / "config.json").symlink_to("../../blobs/1f")
    model = ModelSpec(
        family=TORCHAUDIO.name,
        adapter=Adapter(
            folder=odd_store.snapshot({"tiny.py": ADAPTER}), file="tiny.py", function="build"
        ),
        checkpoint=local_checkpoint(snapshot, every_file=True),
    )
    return ProfileJob(model=model, lengths=[Length(id="a", samples=16_000, bucket="short")])


def test_a_real_job_gives_the_same_integers_with_the_pinned_packages(
    runtime, odd_store, job, tmp_path, monkeypatch
):
    user_site = tmp_path / "user" / "lib" / "python3.11" / "site-packages"
    user_site.mkdir(parents=True)
    (user_site / "numpy.py").write_text("raise SystemExit('the wrong numpy')")
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.setenv("PYTHONPATH", str(user_site))
    monkeypatch.setenv("APPTAINERENV_PYTHONHOME", str(user_site))

    finished = Executor(odd_store, runtime).run(job, TORCHAUDIO, model="tiny", label="profile")

    result, environment = finished.result(ProfileResult), finished.record.environment
    [utterance] = result.utterances
    assert (result.params, utterance.frames) == (16 * 401, 49)
    assert utterance.upstream_macs == 49 * 16 * 400
    assert utterance.downstream_macs["sid"] == 16 * 256 + 256 * 1251
    assert (environment.runtime, environment.host_network) == (runtime.name, False)
    assert environment.lock_sha256 == TORCHAUDIO.lock_sha256
    pins = TORCHAUDIO.lock.read_text()
    assert {"torch", "deepspeed", "numpy"} <= set(environment.packages)
    installed = [f"{name}=={version} " for name, version in environment.packages.items()]
    assert [each for each in installed if each not in pins] == []


def test_output_arrives_live_and_in_order_with_the_exit_status(runtime, folder):
    code = """
import os, sys, time
print("out é"); print("error", file=sys.stderr); os.write(1, b"\\xff" + b"x" * 100_000 + b"\\n")
while not os.path.exists("seen"): time.sleep(0.01)
print("no newline", end=""); sys.exit(3)"""
    launch = replace(python(folder, code), variables={"PYTHONUTF8": "1"})
    with runtime.start(TORCHAUDIO, launch) as process:
        lines = process.lines()
        assert [next(lines) for _ in range(3)] == ["out é\n", "error\n", f"�{'x' * 100_000}\n"]
        (folder / "seen").touch()
        assert list(lines) == ["no newline"]
        assert process.wait() == Exit(3)


def test_a_command_gets_its_own_variables_and_files_and_none_of_the_callers(
    runtime, folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("CALLERS_SECRET", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    source = tmp_path / 'an "input", 1:2'
    source.write_text("contents")
    code = """
import json, os, pathlib, sys, tempfile
pathlib.Path("copy").write_text(pathlib.Path(sys.argv[1]).read_text())
pathlib.Path.home().joinpath("cache").touch(), tempfile.mkstemp()
print(json.dumps(dict(os.environ)))"""
    text = "a, b=$(c) `d` \"e\" 'f'"
    launch = replace(python(folder, code, source, inputs=[source]), variables={"GIVEN": text})

    seen = json.loads(run(runtime, launch))

    assert (seen["GIVEN"], seen["CUDA_VISIBLE_DEVICES"]) == (text, "")
    assert "CALLERS_SECRET" not in seen
    assert seen["HOME"] != os.environ.get("HOME")
    assert (folder / "copy").read_text() == "contents"
    assert (folder / "copy").stat().st_uid == os.getuid()


def test_killing_a_command_ends_its_children_too(runtime, folder, tmp_path):
    code = """
import os, time
if os.fork(): print("ready")
time.sleep(120)"""
    with runtime.start(TORCHAUDIO, python(folder, code, tmp_path)) as process:
        lines = process.lines()
        assert next(lines) == "ready\n"
        assert len(processes_naming(tmp_path)) >= 2
        Timer(0, process.kill).start()
        assert list(lines) == []
        assert process.wait() == Exit(128 + signal.SIGKILL)
        process.kill()
    wait_for(lambda: not processes_naming(tmp_path), 20)


def test_ctrl_c_leaves_no_process(runtime, folder, tmp_path):
    def interrupted():
        launch = python(folder, "import time; print('ready'); time.sleep(120)", tmp_path)
        with runtime.start(TORCHAUDIO, launch) as process:
            assert next(process.lines()) == "ready\n"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    wait_for(lambda: not processes_naming(tmp_path), 20)


def test_nothing_outlives_a_host_that_is_killed(runtime, folder, tmp_path, request):
    code = """
import pickle, sys
runtime, family, launch = pickle.load(sys.stdin.buffer)
with runtime.start(family, launch) as process:
    for line in process.lines():
        print(line, end="", flush=True)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as host:
        pickle.dump((runtime, TORCHAUDIO, python(folder, WAIT_FOR_HOST, tmp_path)), host.stdin)
        host.stdin.close()
        assert host.stdout.readline() == b"ready\n"
        assert processes_naming(tmp_path)
        host.kill()
    wait_for(lambda: not processes_naming(tmp_path), 20)
    if runtime.name == "docker":
        engine = request.getfixturevalue("docker_engine")
        wait_for(lambda: not engine.api.containers(all=True, filters={"volume": str(folder)}), 20)


def test_several_threads_can_share_a_runtime(runtime, folder):
    def echo(number):
        runtime.build(TORCHAUDIO)
        return run(runtime, python(folder, f"print({number})"))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(echo, range(3))) == ["0\n", "1\n", "2\n"]


def test_a_missing_gpu_is_never_a_silent_cpu_run(runtime, store, job):
    executor = Executor(store, runtime, gpu="99")
    with pytest.raises(HarnessError, match=r"GPU.*--device cpu"):
        executor.run(job.model_copy(update={"device": "cuda"}), TORCHAUDIO, model="tiny", label="a")


def test_a_container_can_write_only_its_folder_and_sees_only_its_inputs(
    container_runtime, folder, tmp_path
):
    source, private = tmp_path / "input", tmp_path / "private"
    source.mkdir()
    private.touch()
    code = """
import errno, os, re, sys
for place in sys.argv[1], "/usr", sys.prefix:
    try:
        open(f"{place}/new", "w")
    except OSError as error:
        print(errno.errorcode[error.errno])
print(os.path.exists(sys.argv[2]))
print(int(re.search(r"CapEff:\\s*(\\w+)", open("/proc/self/status").read())[1], 16))"""
    output = run(container_runtime, python(folder, code, source, private, inputs=[source]))
    assert output.split() == ["EROFS", "EROFS", "EROFS", "False", "0"]


def test_only_a_container_is_cut_off_from_the_hosts_network(runtime, folder):
    code = """
import socket, sys
print(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0)"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        reached = run(runtime, python(folder, code, server.getsockname()[1]))
    assert reached == f"{runtime.name == 'venv'}\n"
