import os

import pytest

from support import write_shop

# Containers run the tests as root, and the pages that they render are our own.
if hasattr(os, "geteuid") and os.geteuid() == 0:
    os.environ["PIPELINE_NO_SANDBOX"] = "1"

# These drive many processes, servers or a browser. Elsewhere, single tests carry the mark.
SLOW = (
    "cli/test_commands",
    "cluster/",
    "crawl/fetch/test_checkpoint",
    "crawl/fetch/test_client",
    "crawl/fetch/test_example",
    "crawl/fetch/test_site",
    "crawl/fetch/test_traps",
    "crawl/render/",
    "dataset/test_history",
    "dataset/test_readers",
    "deliver/test_identity",
    "deliver/test_nested",
    "deliver/test_postgres",
    "extraction/test_browser_answers",
    "extraction/test_projection_runs",
    "job/test_chaos",
    "job/test_incremental",
    "job/test_isolation",
    "job/test_resume",
    "job/test_run.",
    "logs/test_convert",
    "logs/test_lines",
    "logs/test_passes",
    "logs/test_rotation",
    "manual/",
    "sources/test_one_site",
    "sources/test_remote",
    "sources/test_servers",
    "suggest/test_command",
    "test_notebooks",
    "web/test_browser",
    "web/test_jobs",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def shop(tmp_path):
    """A mirror of 24 small product pages in four folders."""
    return write_shop(tmp_path / "mirror", 24)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
