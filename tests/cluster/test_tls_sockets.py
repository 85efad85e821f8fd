import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from pipeline.cluster import config, tls
from support import posix_only


@posix_only
@pytest.mark.parametrize("use", [lambda end: end.send(b"x"), lambda end: end.recv(1)])
def test_a_broken_connection_leaves_the_others_whole(tmp_path, use):
    """Plain sockets fail this with OpenSSL 3.4 or newer."""
    security = tls.security(config.create(tmp_path / "office", "pc-1").folder)
    listening = security.get_listen_args("scheduler")["ssl_context"]
    calling = security.get_connection_args("worker")["ssl_context"]

    def connection():
        near, far = socket.socketpair()
        with ThreadPoolExecutor(1) as thread:
            caller = thread.submit(calling.wrap_socket, far)
            ends = listening.wrap_socket(near, server_side=True), caller.result()
        ends[0].send(b"x")
        assert ends[1].recv(1) == b"x"
        return map(stack.enter_context, ends)

    with ExitStack() as stack:
        (broken, gone), (whole, _) = connection(), connection()
        whole.setblocking(False)
        gone.close()
        with suppress(OSError):
            use(broken)
        with pytest.raises(ssl.SSLWantReadError):
            whole.recv(1)
