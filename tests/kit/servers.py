"""Real file servers on loopback, which can be told to fail a call once, or be frozen.

Run as a script, it is one of those servers.
"""

import asyncio
import getpass
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

USER, PASSWORD = getpass.getuser(), "p@ss/w"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"
# What makes root respect a file's permissions.
OBEDIENT = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (USER == "root")
SAMBA_SETTINGS = """
[global]
interfaces = {host}
bind interfaces only = yes
smb ports = {port}
disable netbios = yes
load printers = no
multicast dns register = no
private dir = {state}
lock directory = {state}
state directory = {state}
cache directory = {state}
pid directory = {state}
ncalrpc dir = {state}/rpc
log file = {state}/log
{more}
[share]
path = {share}
read only = no
"""


@contextmanager
def serving(*command, port=None):
    """The process, once it listens on `port`. It and its children are killed afterwards."""
    options = {"stdin": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(list(map(str, command)), **options) as server:
        try:
            while port:
                assert server.poll() is None, f"{command} ended"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def samba(share, state, port, host="127.0.0.1", more=""):
    """The command that serves the folder `share`, with its own files in the folder `state`."""
    settings = Path(state, "smb.conf")
    settings.write_text(SAMBA_SETTINGS.format(**locals()), "utf-8")
    typed = f"{PASSWORD}\n".encode() * 2
    adding = ["smbpasswd", "-c", settings, "-s", "-a", USER]
    subprocess.run(adding, input=typed, check=True, stdout=subprocess.DEVNULL)
    return ["smbd", "--foreground", "--no-process-group", "-s", settings]


def command(kind, port, state, target):
    """The command for one of the servers below. A file `fail-CALL` in `state` fails one call."""
    return [*OBEDIENT, sys.executable, __file__, kind, port, state, target]


def fails(state, call, path=".html"):
    """Only calls for pages and parts fail, since the loss of a heartbeat would prove nothing."""
    with suppress(FileNotFoundError):
        if call == "list" or any(name in str(path) for name in (".html", "part-")):
            os.remove(f"{state}/fail-{call}")
            return True
    return False


def _sftp(port, state, folder):
    import asyncssh

    class Server(asyncssh.SSHServer):
        def connection_made(self, connection):
            if Path(state, "full").exists():
                connection.abort()

        def password_auth_supported(self):
            return True

        def validate_password(self, user, given):
            return given == PASSWORD

    class Files(asyncssh.SFTPServer):
        def map_path(self, path):  # By //out, some versions of asyncssh leave their root.
            return super().map_path(b"/" + path.lstrip(b"/"))

    def failing(method, call):
        def serve(self, subject, *rest):
            if fails(state, call, getattr(subject, "name", subject)):
                raise asyncssh.SFTPFailure("Input/output error")
            return getattr(asyncssh.SFTPServer, method)(self, subject, *rest)

        setattr(Files, method, serve)

    calls = {"scandir": "list", "posix_rename": "rename", "remove": "delete"}
    for method, call in (calls | {name: name for name in ("open", "read", "write")}).items():
        failing(method, call)

    async def main():
        await asyncssh.listen(
            "127.0.0.1",
            port,
            server_factory=Server,
            server_host_keys=sorted(str(f) for f in Path(state).glob("key-*") if not f.suffix),
            sftp_factory=lambda channel: Files(channel, chroot=folder),
        )
        await asyncio.Event().wait()

    asyncio.run(main())


def _ftp(port, state, folder):
    import logging

    from pyftpdlib import authorizers, filesystems, handlers, servers

    class Breaking:
        def __init__(self, file):
            self.name, self.closed, self.close = file.name, False, file.close

        def read(self, *_):
            raise OSError(5, "Input/output error")

        write = read

    class Files(filesystems.AbstractedFS):
        def open(self, path, mode):
            file = super().open(path, mode)
            return (
                Breaking(file) if fails(state, "read" if "r" in mode else "write", path) else file
            )

    class Handler(handlers.FTPHandler):
        authorizer, abstracted_fs, use_sendfile = authorizers.DummyAuthorizer(), Files, False
        auth_failed_timeout = 0

        def on_login_failed(self, *_):
            with open(f"{state}/refused logins", "a") as log:
                log.write("x")

        def process_command(self, verb, *rest, **options):
            call = {"MLSD": "list", "RETR": "open", "RNTO": "rename", "DELE": "delete"}.get(verb)
            if call and (fails(state, call, rest) or "busy.html" in str(rest)):
                return self.respond("450 Busy.")
            return super().process_command(verb, *rest, **options)

    logging.basicConfig(level=logging.CRITICAL)
    Handler.authorizer.add_user(USER, PASSWORD, folder, "elradfmw")
    servers.FTPServer(("127.0.0.1", port), Handler).serve_forever()


def _s3(port, state, folder):
    """The bucket `share` starts with the folder's files. Those named `closed` are refused."""
    import logging

    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.disable()
    app, buckets = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    buckets.create_bucket("share", "us-east-1")
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        buckets.put_object("share", path.relative_to(folder).as_posix(), path.read_bytes())

    def serve(request, respond):
        path, verb = request["PATH_INFO"], request["REQUEST_METHOD"]
        call = {"GET": "open", "PUT": "write", "DELETE": "delete"}.get(verb)
        call = "rename" if "HTTP_X_AMZ_COPY_SOURCE" in request else call
        call = "list" if "list-type" in request["QUERY_STRING"] else call
        if "closed" in path or fails(state, call, path):
            code, name = (403, "AccessDenied") if "closed" in path else (500, "InternalError")
            respond(f"{code} {name}", [])
            return [f"<Error><Code>{name}</Code><Message>{name}</Message></Error>".encode()]
        if call == "open" and fails(state, "read", path):
            respond("200 OK", [("Content-Length", "100"), ("Connection", "close")])
            return [b"<h1>Cut"]
        return app(request, respond)

    make_server("127.0.0.1", port, serve, threaded=True).serve_forever()


def _relay(port, state, target):
    """Passes SMB on to `PORT:MILLISECONDS`, that much later. It fails a call by hanging up."""
    server_port, delay = map(int, target.split(":"))

    def call_in(frame):
        named = any(name.encode("utf-16-le") in frame for name in (".html", "part-"))
        if frame[12] == 17:  # SET_INFO
            return named and "rename"
        if frame[12] == 5 and frame[90] & 1 and any(frame[20:24]):  # A chain that may delete.
            return named and "delete"
        if frame[12] == 5 and named:  # CREATE, with a READ chained to it or alone.
            return "read" if any(frame[20:24]) and ".html".encode("utf-16-le") in frame else "open"
        return {14: "list", 9: b"PAR1" in frame and "write"}.get(frame[12])

    def take(client, due):
        with suppress(OSError), client.makefile("rb") as stream:
            while head := stream.read(4):
                frame = stream.read(int.from_bytes(head))
                if not delay and (call := call_in(frame)) and fails(state, call):
                    break
                due.put((time.monotonic() + delay / 1000, head + frame))
        due.put(None)

    def forward(due, server):
        with suppress(OSError):
            for when, data in iter(due.get, None):
                time.sleep(max(when - time.monotonic(), 0))
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def answer(server, client):
        buffer = memoryview(bytearray(2**20))
        with suppress(OSError), server, client:
            while count := server.recv_into(buffer):
                client.sendall(buffer[:count])
            client.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", port)) as listener:
        while client := listener.accept()[0]:
            server, due = socket.create_connection(("127.0.0.1", server_port)), queue.SimpleQueue()
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            for job, *arguments in (
                (take, client, due),
                (forward, due, server),
                (answer, server, client),
            ):
                threading.Thread(target=job, args=arguments, daemon=True).start()


if __name__ == "__main__":
    kinds = {"sftp": _sftp, "ftp": _ftp, "s3": _s3, "relay": _relay}
    kinds[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
