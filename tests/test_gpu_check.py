import subprocess
import sys

from tests.support import ROOT


def test_the_gpu_check_can_be_rehearsed_on_a_cpu_and_prints_its_table():
    command = ["make", "gpu-check", f"PYTHON={sys.executable}", "DEVICE=cpu", "ARGS=-k extraction"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| extraction: largest difference |" in done.stdout
