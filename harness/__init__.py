"""A containerized, reproducible harness for the MiniSUPERB speech benchmark.

The names in `__all__` are the Python API. Each is imported on first use: jobs import this package
in environments that have none of the host's libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harness.errors import HarnessError, InputError, UnreachableError

if TYPE_CHECKING:
    from harness.api import (
        compare,
        features,
        load_run,
        predict,
        profile,
        render,
        reproduce,
        run,
        screen,
        verify,
    )
    from harness.archive.run import Run

__version__ = "0.3.0"
__all__ = [
    "HarnessError",
    "InputError",
    "Run",
    "UnreachableError",
    "compare",
    "features",
    "load_run",
    "predict",
    "profile",
    "render",
    "reproduce",
    "run",
    "screen",
    "verify",
]

if not TYPE_CHECKING:  # So that type checkers still catch a misspelt name.

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute '{name}'")
        return getattr(
            import_module("harness.archive.run" if name == "Run" else "harness.api"), name
        )

    def __dir__():
        return __all__
