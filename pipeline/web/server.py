"""The HTTP server: on loopback, behind a token, and answering only its own page."""

import asyncio
import html
import inspect
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from tornado import httpserver, iostream, netutil, web

from pipeline import values
from pipeline.errors import PipelineError, UsageError
from pipeline.spec.field import PRESETS
from pipeline.suggest.guarded import Guarded
from pipeline.web import contents, editor, jobs, monitor, sites, snapshot
from pipeline.web.builder import Builder
from pipeline.web.folder import Folder

DEFAULT_PORT = 8765
_LOOPBACK = "127.0.0.1"
_HOSTS = (_LOOPBACK, "localhost", "[::1]")
_MAX_REQUEST_BYTES = 4 * 2**20
_MEDIA = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "frame-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def serve(root: str, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve the folder `root` until interrupted. `announce` is given the address to open."""
    sockets, token = _bind(port), secrets.token_hex(24)
    port = sockets[0].getsockname()[1]

    async def listen(application: web.Application) -> None:
        httpserver.HTTPServer(application, max_body_size=_MAX_REQUEST_BYTES).add_sockets(sockets)
        announce(f"http://{_LOOPBACK}:{port}/?token={token}")
        await asyncio.Event().wait()

    folder = Folder(root)
    private = tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True)
    with closing(Guarded()) as guarded, private as downloads:
        asyncio.run(listen(_application(folder, guarded, downloads, token, f"pipeline-{port}")))


def _bind(port: int | None) -> list[socket.socket]:
    try:
        return netutil.bind_sockets(DEFAULT_PORT if port is None else port, _LOOPBACK)
    except OSError as error:
        if port is None:  # It is taken, or Windows has reserved it.
            return _bind(0)
        raise UsageError(
            f"Port {port} cannot be used ({error.strerror}). Choose another."
        ) from None


def _application(
    folder: Folder, guarded: Guarded, downloads: str, token: str, cookie: str
) -> web.Application:
    builder = Builder(folder, guarded)
    calls: list[Callable[..., dict[str, Any]]] = [
        *(about, monitor.overview, monitor.job, monitor.workers),
        *(contents.rows, contents.problems, contents.empty, contents.changes, contents.versions),
        *(jobs.start, jobs.stop, jobs.resume, sites.crawl, sites.site),
        *(builder.open, builder.propose, builder.pick, builder.preview, builder.retype),
        *(builder.presets, builder.repair),
        *(editor.load, editor.save, editor.check, editor.rename, editor.tick, editor.settle),
    ]
    return web.Application(
        [
            (r"/api/(\w+)", _ApiCall),
            ("/page", _SavedPage),
            ("/download", _Download),
            ("/(.*)", _Static),
        ],
        log_function=lambda handler: None,  # An address may hold the token.
        token=token,
        cookie=(cookie, secrets.token_hex(24)),
        calls={call.__name__: _with_folder(call, folder) for call in calls}
        | {"export": partial(contents.export, folder, downloads)},
        builder=builder,
        downloads=downloads,
    )


def about(folder: Folder) -> dict[str, Any]:
    """What stays the same while the server runs."""
    return {"root": str(folder.root), "presets": list(PRESETS), "types": values.TYPES}


def _with_folder(call: Callable[..., Any], folder: Folder) -> Callable[..., Any]:
    return partial(call, folder) if "folder" in inspect.signature(call).parameters else call


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Unlike a pool's threads, this one does not make Ctrl-C wait for a long walk of a share."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class _CheckedHandler(web.RequestHandler):
    """The base of all handlers. It refuses a request from another site or without the token."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request = self.request
        # Another site can point its own name at 127.0.0.1, but cannot change this header.
        if request.host_name not in _HOSTS or "Host" not in request.headers:
            self.refuse(403, "This server answers only as 127.0.0.1 or localhost.")
        own = f"http://{request.host}"
        if request.headers.get("Origin", own) != own:
            self.refuse(403, "This server answers only its own page.")
        header = request.headers.get("Authorization", "").removeprefix("token ")
        given, token = (self.get_query_argument("token", ""), header), self.settings["token"]
        is_known = any(secrets.compare_digest(each.encode(), token.encode()) for each in given)
        # A browser sends the cookie to every port, so it opens only the page's own, fixed files.
        name, value = self.settings["cookie"]
        # With an address's outdated token, the page would forget the one that works.
        is_reload = isinstance(self, _Static) and self.get_cookie(name) == value and not given[0]
        if not is_known and not is_reload:
            self.refuse(403, "Open the address that `pipeline serve` printed, with its token.")

    def write_error(self, status_code: int, **details: Any) -> None:
        self.finish(self.error_body(f"{self._reason}. The server's terminal may say more."))

    def refuse(self, status: int, message: str) -> NoReturn:
        self.set_status(status)
        raise web.Finish(self.error_body(message))

    def error_body(self, message: str) -> str | dict[str, str]:
        return f"<!doctype html><meta charset=utf-8><p>{html.escape(message)}"

    async def result_of(self, work: Callable[[], Any]) -> Any:
        """Work in a thread, so that the server answers meanwhile."""
        try:
            return await asyncio.wrap_future(_in_thread(work))
        except PipelineError as error:
            self.refuse(400, error.for_terminal)
        except OSError as error:
            cause = f"{error.filename or 'A file'} cannot be used: {error.strerror or error}"
            self.refuse(400, f"{cause}. Check the path and its permissions.")


class _Static(_CheckedHandler):
    def get(self, name: str) -> None:
        name = name or "index.html"
        known = {file.name: file for file in files(__package__).joinpath("static").iterdir()}
        if name not in known:
            self.refuse(404, "There is no such page.")
        # The script takes the token out of the address bar. A redirect would lose the cookie
        # when the address was clicked on another site's page.
        self.set_cookie(*self.settings["cookie"], httponly=True, samesite="Strict")
        self.set_header("Content-Type", f"{_MEDIA[name.rpartition('.')[2]]}; charset=utf-8")
        self.finish(known[name].read_bytes())


class _SavedPage(_CheckedHandler):
    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Content-Security-Policy", snapshot.POLICY)

    async def get(self) -> None:
        source, page, styled = (
            self.get_query_argument(name, "", strip=False) for name in ("source", "page", "styled")
        )
        show = partial(self.settings["builder"].show, source, page, styled == "true")
        self.finish((await self.result_of(show)).encode(errors="replace"))


class _Download(_CheckedHandler):
    async def get(self) -> None:
        ticket, downloads = self.get_query_argument("ticket", ""), self.settings["downloads"]
        if ticket not in os.listdir(downloads):
            self.refuse(400, "This download is over. Choose its format again on the job's page.")
        path = Path(downloads, ticket)
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", "attachment")  # The page's link names the file.
        self.set_header("Content-Length", path.stat().st_size)
        with suppress(iostream.StreamClosedError), path.open("rb") as file:
            while chunk := file.read(2**20):
                self.write(chunk)
                await self.flush()
        path.unlink(missing_ok=True)


class _ApiCall(_CheckedHandler):
    """A function of the page. Its arguments and its result are JSON objects."""

    async def post(self, name: str) -> None:
        if not (call := self.settings["calls"].get(name)):
            self.refuse(404, "There is no such function.")
        # A form on another page cannot send this type.
        if not self.request.headers.get("Content-Type", "").startswith("application/json"):
            self.refuse(415, "Send the arguments as application/json.")
        signature = inspect.signature(call)
        try:
            given = signature.bind(**msgspec.json.decode(self.request.body, type=dict)).arguments
            for key, value in given.items():
                msgspec.convert(value, signature.parameters[key].annotation)
        except (msgspec.DecodeError, TypeError) as error:
            self.refuse(400, f"The request is not understood: {error}.")
        self.finish(await self.result_of(partial(call, **given)))

    def error_body(self, message: str) -> dict[str, str]:
        return {"error": message}
