import pytest

from support import write_shop


@pytest.fixture
def shop(tmp_path):
    """A mirror of 24 small product pages in four folders."""
    return write_shop(tmp_path / "mirror", 24)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
