import pytest

from tests.datasets.made import moods


@pytest.fixture
def rows(tmp_path):
    """With paths from `tmp_path`."""
    return moods(tmp_path)


@pytest.fixture
def full_rows(tmp_path, rows):
    return [row | {"path": str(tmp_path / row["path"])} for row in rows]
