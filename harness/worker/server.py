"""Imports the libraries once, and forks a worker for each job that the host sends.

No model is ever built in this process, so nothing can pass from one job to the next.
"""

import gc
import json
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from harness.contract.base import Order
from harness.contract.environment import installed_packages
from harness.contract.stages import STAGES

_LONGEST_ORDER = 2**17


def serve(work: Callable[[Path], int]) -> None:
    """Until the host closes the socket that is our standard input."""
    import torch

    torch.set_num_threads(1)  # OpenMP's threads would not survive a fork.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    host = socket.socket(fileno=os.dup(0))
    while True:
        message, channels, *_ = socket.recv_fds(host, _LONGEST_ORDER, 2)
        if not message:
            return
        order = Order.model_validate_json(message)
        with suppress(Exception):  # The worker will meet the same error, and explain it.
            _import_for(json.loads(order.job.read_bytes()))
        gc.freeze()  # A collection in the worker would copy every page that holds an object.
        if not os.fork():
            host.close()
            _keep(order, work, *channels)
        for channel in channels:
            os.close(channel)


def _import_for(job: dict[str, Any]) -> None:
    stage = STAGES[job["stage"]]
    installed_packages()  # Read once, for every worker.
    for name in ("harness.worker.environment", "harness.worker.memory", stage.entry_point):
        resolve_name(name)
    if "model" in job and job["model"]["adapter"] is None:
        resolve_name(f"harness.worker.upstreams.from_{job['model']['family']}:import_library")()


def _keep(order: Order, work: Callable[[Path], int], streams: int, reports: int) -> NoReturn:
    """Only its parent can learn how a worker ended. The host gets its id, and then its status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    status = 1
    try:
        if worker := os.fork():
            os.close(streams)
            os.write(reports, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
        else:
            os.setsid()
            os.write(reports, b"%d\n" % os.getpid())
            for standard in range(3):
                os.dup2(streams, standard)
            os.close(streams)
            os.close(reports)
            sys.argv[-1] = str(order.job)
            os.chdir(order.job.parent)
            os.environ.update(order.variables)
            tempfile.tempdir = None
            status = work(order.job)
            sys.stdout.flush()
    finally:
        os._exit(status)
