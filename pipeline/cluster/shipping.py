"""What a run sends to its workers: this package, the job, and what they must have."""

import dataclasses
import functools
import importlib.metadata
import io
import pickle
import platform
import re
import uuid
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from pipeline.cluster.in_worker.session import Needs, Shipment
from pipeline.cluster.messages import BatchRequest
from pipeline.cluster.node_job import NodeJob
from pipeline.credentials import hidden
from pipeline.dataset import layout
from pipeline.guard.calls import pickled
from pipeline.guard.limits import Limits
from pipeline.job.batch import Batch, Job
from pipeline.storage.remote import Remote

_PACKAGE = Path(__file__).parents[1]
# Without these, a worker parses pages whole and gives the same rows.
_ONLY_FOR_SPEED = ("numba", "platformdirs")
# A user name alone is no secret, except in HTTP, where it may be a token.
_USER_NAME = re.compile(r"(?<!http:)(?<!https:)//[^/@:]*@")


def shipment_of(job: Job, limits: Limits) -> Shipment:
    """The shipment for one run of `job`."""
    run = f"pipeline-{uuid.uuid4().hex[:12]}"
    return Shipment(
        run=run,
        needs=_needs_of(job),
        package=_package_zip(),
        job=pickled(NodeJob(job.pickled, marker_of(run))),
        greeting=BatchRequest(Batch([])).encoded(),
        unused_modules=job.unused_modules,
        timeout=limits.page_timeout,
        memory=limits.memory,
    )


def urls_with_secrets(job: Job) -> list[str]:
    """The job's source and output, if their URLs take a credential to the workers."""
    urls = []

    class Finder(pickle.Pickler):
        def persistent_id(self, value: object) -> None:
            if isinstance(value, Remote):
                urls.append(_USER_NAME.sub("//", value.url))

    Finder(io.BytesIO()).dump((job.source, job.output and job.output.store))
    return [hidden(url) for url in urls if hidden(url) != url]


def marker_of(run: str) -> str:
    """The file by which a worker knows the run's output."""
    return f"{layout.STAGED}/{run}.token"


@functools.cache
def needs() -> Needs:
    """This Python's version, and the package's dependencies less the optional ones."""
    try:
        declared = map(Requirement, importlib.metadata.requires("html-pipeline") or ())
    except importlib.metadata.PackageNotFoundError:  # Run from a checkout.
        declared = map(Requirement, ())
    needed = (r for r in declared if r.name not in _ONLY_FOR_SPEED)
    wanted = [str(r) for r in needed if not r.marker or r.marker.evaluate({"extra": ""})]
    return Needs(platform.python_version().rpartition(".")[0], wanted)


def _needs_of(job: Job) -> Needs:
    """A library that decides values must be the client's, or a dataset would mix two readings."""
    rules = job.output.definition.rules.values() if job.output else ()
    # Each entry starts with this package and Python.
    pins = {each.replace(" ", "==") for entry in rules for each in entry.split(", ")[2:]}
    return dataclasses.replace(needs(), pins=sorted(pin.replace("_", "-") for pin in pins))


@functools.cache
def _package_zip() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(_PACKAGE.rglob("*")):
            if file.is_file() and file.parent.name != "__pycache__":
                # A bare ZipInfo has a fixed date, so the digest depends on the content alone.
                entry = zipfile.ZipInfo(file.relative_to(_PACKAGE.parent).as_posix())
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, 1)
    return content.getvalue()
