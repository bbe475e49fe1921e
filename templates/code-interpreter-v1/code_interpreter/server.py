"""The HTTP routes. The port opens only once the first kernel is warm."""

import argparse
import asyncio
import json
import signal
from http import HTTPStatus
from types import TracebackType
from typing import Any

from tornado.web import Application, RequestHandler

from .contexts import Contexts
from .wire import Cell, ContextID, Event, Json, Language, NewContext, Refusal, error_event


class Handler(RequestHandler):
    def initialize(self, contexts: Contexts) -> None:
        self.contexts = contexts

    def prepare(self) -> None:
        # A web page can post other types to any address without the browser asking first.
        if self.request.method == "POST" and "Origin" in self.request.headers:
            if not self.request.headers.get("Content-Type", "").startswith("application/json"):
                raise Refusal("the Content-Type must be application/json", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)

    def reply(self, value: Json) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(value))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        _, error, _ = kwargs.get("exc_info", (None, None, None))
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        if isinstance(error, Refusal):
            self.set_status(error.status)
        self.finish(str(error))

    def log_exception(self, typ: type[BaseException] | None, value: BaseException | None, tb: TracebackType | None) -> None:
        if not isinstance(value, Refusal):
            super().log_exception(typ, value, tb)


class Unknown(Handler):
    def prepare(self) -> None:
        raise Refusal(f"the code interpreter has no route {self.request.method} {self.request.path}", HTTPStatus.NOT_FOUND)


class Health(Handler):
    def get(self) -> None:
        self.reply("OK")


class Execute(Handler):
    def initialize(self, contexts: Contexts) -> None:
        super().initialize(contexts)
        self._abandoned = asyncio.Event()

    async def post(self) -> None:
        cell = Cell.parse(self.request.body)
        context = self.contexts.find(cell.context_id) if cell.context_id else self.contexts.default(cell.language)
        self.set_header("Content-Type", "application/x-ndjson")
        self.flush()  # an SDK waits less long for the headers than for the cell
        try:
            await context.execute(cell, self._emit, self._abandoned)
        except Refusal as refusal:
            self._emit(error_event("ContextUnavailable", str(refusal)))

    def on_connection_close(self) -> None:
        self._abandoned.set()

    def _emit(self, event: Event) -> None:
        if not self._abandoned.is_set():
            self.write(json.dumps(event, allow_nan=False) + "\n")
            self.flush()


class AllContexts(Handler):
    def get(self) -> None:
        self.reply([context.describe() for context in self.contexts.all()])

    async def post(self) -> None:
        self.reply((await self.contexts.create(NewContext.parse(self.request.body))).describe())


class OneContext(Handler):
    async def delete(self, context_id: ContextID) -> None:
        await self.contexts.remove(context_id)


class Restart(Handler):
    async def post(self, context_id: ContextID) -> None:
        await self.contexts.find(context_id).restart()


async def serve(port: int) -> None:
    contexts = Contexts()
    await contexts.default(Language.PYTHON).kernel(preload=True)
    routes = {
        "/health": Health,
        "/execute": Execute,
        "/contexts": AllContexts,
        "/contexts/([^/]+)": OneContext,
        "/contexts/([^/]+)/restart": Restart,
        ".*": Unknown,
    }
    Application([(path, handler, {"contexts": contexts}) for path, handler in routes.items()]).listen(port, "127.0.0.1")
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    await stopping.wait()
    await asyncio.gather(*(context.close() for context in contexts.all()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=49999)
    asyncio.run(serve(parser.parse_args().port))
