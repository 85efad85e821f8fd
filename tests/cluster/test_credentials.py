"""A URL's credentials go only to a scheduler that keeps them off the open network."""

import re
from types import SimpleNamespace

import pytest
from distributed import Client

from pipeline import UsageError
from pipeline.cluster import runner
from pipeline.cluster.shipping import urls_with_secrets
from pipeline.job.batch import Job
from pipeline.sources.opening import open_source
from pipeline.storage.store import open_store


def job_into(url, shop):
    return Job("test", open_source(shop), print, SimpleNamespace(store=open_store(url)))


@pytest.mark.parametrize(
    ("url", "is_secret"),
    [
        ("sftp://me:hunter2@127.0.0.1/out", True),
        ("s3://key:hunter2/x@bucket/out", True),
        ("https://127.0.0.1/out?token=hunter2", True),
        ("https://hunter2@127.0.0.1/out", True),
        ("sftp://me@127.0.0.1/out", False),
        ("smb://127.0.0.1:445/share/a@b", False),
    ],
)
def test_only_a_credential_counts(shop, url, is_secret):
    found = urls_with_secrets(job_into(url, shop))
    assert len(found) == is_secret
    assert "hunter2" not in str(found)


def test_a_scheduler_without_tls_is_sent_no_password(shop, monkeypatch):
    # With this, the scheduler on loopback counts as another machine's.
    monkeypatch.setattr(runner, "PRIVATE", re.compile("tls://"))
    job = job_into("sftp://me:hunter2@127.0.0.1/out", shop)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=0, **local) as client:
        refusal = pytest.raises(UsageError, match=r"no TLS.*me:\*\*\*@.*cluster init")
        with refusal, runner.cluster_runner(client, job, None, None):
            pass
        assert not any(name.startswith("pipeline") for name in client.cluster.scheduler.plugins)
