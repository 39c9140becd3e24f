import pytest


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    """Forking this process would take longer than these small problems do."""
    monkeypatch.setenv("HARNESS_CORES", "1")
