"""The worker's HTTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Protocol

from aiohttp import web

from stream_er.errors import InputError, StateError
from stream_er.settings import Settings
from stream_er.web.routes import Backend, api_application


class Service(Backend, Protocol):
    async def alive(self) -> bool: ...

    async def health(self) -> dict[str, Any]: ...

    async def metrics(self) -> bytes: ...

    def stop(self) -> None: ...


def create_application(service: Service, settings: Settings) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        report = await service.health()
        return web.json_response(report, status=200 if report["healthy"] else 503)

    async def alive(_: web.Request) -> web.Response:
        return web.Response(status=200 if await service.alive() else 503)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await service.metrics(), content_type="text/plain", charset="utf-8")

    async def stop(_: web.Application) -> None:
        service.stop()

    application = api_application(service, settings)
    application.on_cleanup.append(stop)
    application.router.add_get("/healthz", health)
    application.router.add_get("/livez", alive)
    application.router.add_get("/metrics", metrics)
    return application


@asynccontextmanager
async def serve(application: web.Application, address: str) -> AsyncIterator[str]:
    """Yields the address that was bound, since port 0 means any free one. With no host, loopback serves."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--http must be HOST:PORT, not {address!r}")
    host = host or "127.0.0.1"
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)  # a URL may hold a search
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
        except OSError as error:
            raise StateError(f"cannot listen on {address} ({error.strerror}); choose another with --http") from None
        yield f"{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
