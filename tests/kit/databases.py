"""Real database servers on loopback, for tests and benchmarks.

Import `postgres_server` and `postgres_url` (or the two for MongoDB) into a test module or a
conftest.py. Each test then gets the URL of an empty database of its own.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import free_port

PASSWORD = "s3cret-of-the-tests"


def postgres_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).parent if found else None


@contextmanager
def running_postgres(durable=False):
    """A new server that asks for a password. Yields the URL of its database `postgres`."""
    import psycopg

    programs, port = postgres_programs(), free_port()
    # The server refuses to run as root.
    account = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="pipeline-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if account else ():
            shutil.chown(path, **account)
        setup = "-D data -U shop --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *setup.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **account,
        )
        settings = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync={durable}"
        url = f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        with _serving([programs / "postgres", *settings.split()], folder, **account) as server:
            _await(server, folder, lambda: psycopg.connect(url).close(), psycopg.OperationalError)
            yield url


def mongodb_program():
    """`mongod` on PATH, or the one that .ci/mongodb has put beside this Python."""
    return shutil.which("mongod") or shutil.which("mongod", path=Path(sys.executable).parent)


@contextmanager
def running_mongodb():
    """A new server. Yields its URL, which names no database."""
    import pymongo

    port = free_port()
    with tempfile.TemporaryDirectory(prefix="pipeline-mongodb-") as folder:
        settings = f"--bind_ip 127.0.0.1 --port {port} --setParameter enableTestCommands=1"
        command = [mongodb_program(), "--dbpath", folder, *settings.split()]
        url = f"mongodb://127.0.0.1:{port}"
        with _serving(command, folder) as server:
            with pymongo.MongoClient(url, serverSelectionTimeoutMS=1000) as client:
                _await(server, folder, client.server_info, pymongo.errors.PyMongoError)
            yield url


@contextmanager
def _serving(command, folder, **account):
    with Path(folder, "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **account)
    try:
        yield server
    finally:
        # PostgreSQL answers SIGTERM by waiting for its clients.
        server.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        server.wait()


def _await(server, folder, connect, not_yet):
    deadline = time.monotonic() + 120
    while True:
        try:
            return connect()
        except not_yet:
            is_hopeless = server.poll() is not None or time.monotonic() > deadline
            assert not is_hopeless, Path(folder, "log").read_text()
            time.sleep(0.05)


def query(url, statement, *parameters):
    """Run one statement in PostgreSQL, and return its rows."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres_server():
    pytest.importorskip("psycopg")
    if not postgres_programs():
        pytest.skip("PostgreSQL's server programs (initdb, postgres) are not installed")
    with running_postgres() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    query(postgres_server, f"CREATE DATABASE {name}")
    return f"{postgres_server.rpartition('/')[0]}/{name}"


@pytest.fixture(scope="session")
def mongodb_server():
    pytest.importorskip("pymongo")
    if not mongodb_program():
        pytest.skip("MongoDB is not installed: run .ci/mongodb")
    with running_mongodb() as url:
        yield url


@pytest.fixture
def mongodb_url(mongodb_server):
    return f"{mongodb_server}/test_{uuid.uuid4().hex}"
