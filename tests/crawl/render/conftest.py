import pytest

import pipeline
from sites import serve  # noqa: F401


@pytest.fixture
def dest(tmp_path):
    return tmp_path / "pages"


@pytest.fixture
def fetch(dest):
    return lambda job, **options: pipeline.fetch_pages(job, dest, progress=False, **options)
