"""The HTTP server: on loopback, behind a token, and answering only its own page."""

import asyncio
import html
import inspect
import json
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from importlib.resources import files
from typing import Any

import msgspec
from tornado import httpserver, iostream, netutil, web

from pipeline import values
from pipeline.errors import PipelineError, UsageError
from pipeline.spec.field import PRESETS
from pipeline.suggest.guarded import Guarded
from pipeline.web import snapshot
from pipeline.web.builder import Builder
from pipeline.web.contents import Contents
from pipeline.web.downloads import Downloads
from pipeline.web.editor import Editor
from pipeline.web.folder import Folder
from pipeline.web.jobs import Jobs
from pipeline.web.monitor import Monitor
from pipeline.web.sites import Sites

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
    with closing(Guarded()) as guarded, closing(Downloads(folder)) as downloads:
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
    folder: Folder, guarded: Guarded, downloads: Downloads, token: str, cookie: str
) -> web.Application:
    builder, editor = Builder(folder, guarded), Editor(folder)
    jobs, monitor, contents, sites = Jobs(folder), Monitor(folder), Contents(folder), Sites(folder)

    def about() -> dict[str, Any]:
        return {"root": str(folder.root), "presets": list(PRESETS), "types": values.TYPES}

    calls: list[Callable[..., dict[str, Any]]] = [
        *(about, monitor.overview, monitor.job, monitor.workers),
        *(contents.rows, contents.problems, contents.empty, contents.changes, contents.versions),
        *(jobs.start, jobs.stop, jobs.resume, sites.crawl, sites.site, downloads.export),
        *(builder.open, builder.propose, builder.pick, builder.preview, builder.retype),
        *(builder.presets, builder.repair),
        *(editor.load, editor.save, editor.check, editor.rename, editor.tick, editor.settle),
    ]
    return web.Application(
        [
            *((f"/api/{call.__name__}", _ApiCall, {"call": call}) for call in calls),
            ("/page", _SavedPage, {"builder": builder}),
            ("/download", _Download, {"downloads": downloads}),
            (r"/(|\w+\.(?:css|js))", _Static),
        ],
        default_handler_class=_Missing,
        log_function=lambda handler: None,  # An address may hold the token.
        token=token,
        cookie=(cookie, secrets.token_hex(24)),
    )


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


class _Refusal(web.HTTPError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status)
        self.message = message


class _CheckedHandler(web.RequestHandler):
    """The base of all handlers. It refuses a request from another site or without the token."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request = self.request
        # Another site can point its own name at 127.0.0.1, but cannot change this header.
        if request.host_name not in _HOSTS or "Host" not in request.headers:
            raise _Refusal(403, "This server answers only as 127.0.0.1 or localhost.")
        own = f"http://{request.host}"
        if request.headers.get("Origin", own) != own:
            raise _Refusal(403, "This server answers only its own page.")
        header = request.headers.get("Authorization", "").removeprefix("token ")
        given, token = (self.get_query_argument("token", ""), header), self.settings["token"]
        is_known = any(secrets.compare_digest(each.encode(), token.encode()) for each in given)
        # A browser sends the cookie to every port, so it opens only the page's own, fixed files.
        name, value = self.settings["cookie"]
        # With an address's outdated token, the page would forget the one that works.
        is_reload = isinstance(self, _Static) and self.get_cookie(name) == value and not given[0]
        if not is_known and not is_reload:
            raise _Refusal(403, "Open the address that `pipeline serve` printed, with its token.")

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        fallback = f"{self._reason}. The server's terminal may say more."
        self.refuse(error.message if isinstance(error, _Refusal) else fallback)

    def refuse(self, message: str) -> None:
        self.finish(f"<!doctype html><meta charset=utf-8><p>{html.escape(message)}")

    async def result_of(self, work: Callable[[], Any]) -> Any:
        """Work in a thread, so that the server answers meanwhile."""
        try:
            return await asyncio.wrap_future(_in_thread(work))
        except PipelineError as error:
            raise _Refusal(400, error.for_terminal) from None
        except OSError as error:
            cause = f"{error.filename or 'A file'} cannot be used: {error.strerror or error}"
            raise _Refusal(400, f"{cause}. Check the path and its permissions.") from None


class _Missing(_CheckedHandler):
    def prepare(self) -> None:
        super().prepare()
        raise _Refusal(404, "There is no such page.")


class _Static(_CheckedHandler):
    def get(self, name: str) -> None:
        name = name or "index.html"
        file = files(__package__).joinpath("static", name)
        if not file.is_file():
            raise _Refusal(404, "There is no such page.")
        # The script takes the token out of the address bar. A redirect would lose the cookie
        # when the address was clicked on another site's page.
        self.set_cookie(*self.settings["cookie"], httponly=True, samesite="Strict")
        self.set_header("Content-Type", f"{_MEDIA[name.rpartition('.')[2]]}; charset=utf-8")
        self.finish(file.read_bytes())


class _SavedPage(_CheckedHandler):
    def initialize(self, builder: Builder) -> None:
        self._builder = builder

    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Content-Security-Policy", snapshot.POLICY)

    async def get(self) -> None:
        source, page, styled = (
            self.get_query_argument(name, "", strip=False) for name in ("source", "page", "styled")
        )
        markup = await self.result_of(partial(self._builder.show, source, page, styled == "true"))
        self.finish(markup.encode(errors="replace"))


class _Download(_CheckedHandler):
    def initialize(self, downloads: Downloads) -> None:
        self._downloads = downloads

    async def get(self) -> None:
        ticket = self.get_query_argument("ticket", "")
        path = await self.result_of(partial(self._downloads.take, ticket))
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", "attachment")  # The page's link names the file.
        self.set_header("Content-Length", path.stat().st_size)
        with suppress(iostream.StreamClosedError), path.open("rb") as file:
            while chunk := file.read(2**20):
                self.write(chunk)
                await self.flush()
        path.unlink()


class _ApiCall(_CheckedHandler):
    """A function of the page. Its arguments and its result are JSON objects."""

    def initialize(self, call: Callable[..., dict[str, Any]]) -> None:
        self._call = call

    async def post(self) -> None:
        # A form on another page cannot send this type.
        if not self.request.headers.get("Content-Type", "").startswith("application/json"):
            raise _Refusal(415, "Send the arguments as application/json.")
        signature = inspect.signature(self._call)
        try:
            given = signature.bind(**msgspec.json.decode(self.request.body, type=dict)).arguments
            for name, value in given.items():
                msgspec.convert(value, signature.parameters[name].annotation)
        except (msgspec.DecodeError, TypeError) as error:
            raise _Refusal(400, f"The request is not understood: {error}.") from None
        self._answer(await self.result_of(partial(self._call, **given)))

    def refuse(self, message: str) -> None:
        self._answer({"error": message})

    def _answer(self, result: dict[str, Any]) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(result))
