import subprocess
import sys
from textwrap import dedent

from tests.support import ROOT

MB = 10**6


def test_the_peak_counts_what_forks_share_once_and_what_they_add_each():
    # In a new process, whose own peak is small.
    source = f"""
        import os, time
        from harness.worker.memory import MemoryWatch

        shared, watch = b"s" * {200 * MB}, MemoryWatch()
        for _ in range(2):
            if not os.fork():
                own = b"o" * {100 * MB}
                os.read(0, 1)
                os._exit(0)
        watch.start()
        deadline = time.monotonic() + 30
        while watch.peak_bytes() < {400 * MB} and time.monotonic() < deadline:
            time.sleep(0.05)
        print(watch.peak_bytes(), flush=True)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", dedent(source)], cwd=ROOT, **pipes) as child:
        assert 400 * MB <= int(child.stdout.readline()) < 480 * MB
