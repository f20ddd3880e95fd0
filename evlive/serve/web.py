"""The HTTP server: a page, an MJPEG stream and single frames, each of the newest result."""

import asyncio
import ipaddress
import json
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from threading import Thread
from typing import Any, Self

import cv2
from aiohttp import FormData, web
from aiohttp.http import HttpProcessingError

from evlive.errors import EvliveError
from evlive.files.png import png_bytes
from evlive.packets import Result
from evlive.serve.status import Status

MAX_CLIENTS = 32
STALL_SECONDS = 10.0  # a client that takes nothing for this long is dropped
FIRST_RESULT_SECONDS = 5.0
UPDATE_SECONDS = 0.5  # the page gets its figures this often even without pictures
# What a slow client finds in the buffer is old, so it holds less than one picture.
SEND_BUFFER_BYTES = 128 * 1024
JPEG_QUALITY = 90
BOUNDARY = b"--picture\r\n"
PAGE = files(__package__).joinpath("page.html").read_text("utf-8")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src 'self' blob: data:; connect-src 'self'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Encoder = Callable[[Result], bytes]
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _is_own_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets the status 400, and is no reason for a traceback here."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


log = logging.getLogger(__name__)
log.addFilter(_is_own_fault)


def _result_jpeg(result: Result) -> bytes:
    return cv2.imencode(".jpg", result.image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def _result_png(result: Result) -> bytes:
    return png_bytes(result.image)


def _input_png(result: Result) -> bytes:
    return png_bytes(result.original.image)


class Pictures:
    """One result. Each encoding is made when a client first asks, and then shared by all."""

    def __init__(self, result: Result, number: int) -> None:
        self.number = number
        self._result = result
        self._encoded: dict[Encoder, asyncio.Future[bytes]] = {}

    async def encoded(self, encode: Encoder) -> bytes:
        if encode not in self._encoded:
            loop = asyncio.get_running_loop()
            self._encoded[encode] = loop.run_in_executor(None, encode, self._result)
        return await asyncio.shield(self._encoded[encode])  # one client's leaving ends no other's


class WebServer:
    """Runs on a thread of its own, so no client can hold up the engine."""

    def __init__(self, host: str, port: int, status: Status) -> None:
        self._status = status
        self._token = secrets.token_urlsafe(16)
        self._socket = _listen(host, port)
        self.url = f"http://{authority(*self._socket.getsockname()[:2])}/?token={self._token}"
        self._newest: Pictures | None = None
        self._changed = asyncio.Event()
        self._client_count = 0
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(1, "evlive-encoder"))
        self._thread = Thread(target=self._loop.run_forever, name="evlive-http", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._runner.cleanup())
        self._call(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def show(self, result: Result) -> None:
        self._loop.call_soon_threadsafe(self._replace_newest, result)

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        app = web.Application(middlewares=[self._admit])
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/", self._page)
        app.router.add_get("/frame.png", self._frame)
        app.router.add_get("/stream.mjpg", self._stream, allow_head=False)
        app.router.add_get("/status.json", self._figures)
        app.router.add_get("/update", self._update)
        self._runner = web.AppRunner(
            app,
            access_log=None,
            logger=log,
            handler_cancellation=True,
            keepalive_timeout=STALL_SECONDS,
            shutdown_timeout=0.1,
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    def _replace_newest(self, result: Result) -> None:
        self._newest = Pictures(result, self._newest.number + 1 if self._newest else 1)
        self._changed.set()
        self._changed.clear()

    async def _other_than(self, number: int, seconds: float | None = None) -> Pictures | None:
        """Return the newest result as soon as it is not that one, or None after that long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._newest or self._newest.number == number:
                    await self._changed.wait()
                return self._newest
        return None

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        token = request.query.get("token", "")
        if not (token.isascii() and secrets.compare_digest(token, self._token)):
            raise web.HTTPForbidden(
                text="use the address that evlive serve printed, with its token"
            )
        if self._client_count >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"evlive serves {MAX_CLIENTS} clients at most")
        self._client_count += 1
        try:
            response = await handler(request)
            async with asyncio.timeout(STALL_SECONDS):  # it counts until it has all
                await response.prepare(request)
                await response.write_eof()
            return response
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
            return web.Response()
        finally:
            self._client_count -= 1

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(text=PAGE, content_type="text/html")

    async def _figures(self, _: web.Request) -> web.Response:
        return web.json_response(self._status.to_json())

    async def _frame(self, _: web.Request) -> web.Response:
        if not (pictures := await self._other_than(0, FIRST_RESULT_SECONDS)):
            raise web.HTTPServiceUnavailable(text="no frame has come yet")
        return web.Response(body=await pictures.encoded(_result_png), content_type="image/png")

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(
            headers={"Content-Type": "multipart/x-mixed-replace; boundary=picture"}
        )
        await response.prepare(request)
        await response.write(BOUNDARY)
        number = 0
        while pictures := await self._other_than(number):
            number = pictures.number
            jpeg = await pictures.encoded(_result_jpeg)
            head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            async with asyncio.timeout(STALL_SECONDS):
                # A browser shows a picture only once the next boundary has come.
                await response.write(b"".join([head, jpeg, b"\r\n", BOUNDARY]))
        return response

    async def _update(self, request: web.Request) -> web.Response:
        """The page asks once it has shown a pair, so its two sides agree and never lag."""
        shown = request.query.get("shown", "")
        number = int(shown) if shown.isdecimal() and len(shown) < 20 else 0
        form = FormData(default_to_multipart=True)
        if pictures := await self._other_than(number, UPDATE_SECONDS):
            form.add_field("number", str(pictures.number))
            form.add_field("input", await pictures.encoded(_input_png), filename="input.png")
            form.add_field("result", await pictures.encoded(_result_jpeg), filename="result.jpg")
        form.add_field("status", json.dumps(self._status.to_json()))
        return web.Response(body=form())


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def authority(address: str, port: int) -> str:
    """Return how a URL names a socket. One that listens on all addresses goes by the machine."""
    if ipaddress.ip_address(address).is_unspecified:
        return f"{socket.gethostname()}:{port}"
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise EvliveError(
            f"cannot listen on {host}, port {port}: {cause}; choose another --http or --host"
        ) from error
    listener.setsockopt(
        socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES
    )  # clients inherit it
    return listener
