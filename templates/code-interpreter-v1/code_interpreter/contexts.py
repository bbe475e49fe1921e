"""Contexts: each is a kernel that is replaced when it dies, and a queue of cells."""

import asyncio
import os
import uuid
from http import HTTPStatus

from .kernel_process import Emit, KernelProcess
from .wire import Cell, ContextID, Json, Language, NewContext, Refusal

_HOME = os.path.expanduser("~")


class Context:
    def __init__(self, language: Language, cwd: str) -> None:
        self.id = ContextID(str(uuid.uuid4()))
        self.language, self.cwd = language, cwd
        self._kernel: KernelProcess | None = None
        self._closed = False
        self._turn = asyncio.Lock()  # held while a cell runs
        self._changing = asyncio.Lock()  # held while a kernel starts or is killed

    def describe(self) -> Json:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    async def kernel(self, preload: bool = False) -> KernelProcess:
        """Returns the kernel, which it starts if there is none alive."""
        async with self._changing:
            if self._closed:
                raise _missing(self.id)
            if self._kernel is None or not self._kernel.alive:
                self._kernel = await KernelProcess.start(self.language, self.cwd, preload)
            return self._kernel

    async def execute(self, cell: Cell, emit: Emit, abandoned: asyncio.Event) -> None:
        async with self._turn:
            if self._kernel:
                self._kernel.report_death(emit)
            kernel = await self.kernel()
            if not abandoned.is_set():
                await kernel.execute(cell, emit, abandoned)

    async def restart(self) -> None:
        await self._stop()
        await self.kernel()

    async def close(self) -> None:
        self._closed = True
        await self._stop()

    async def _stop(self) -> None:
        async with self._changing:
            if self._kernel:
                await self._kernel.kill()


class Contexts:
    def __init__(self) -> None:
        self._by_id: dict[ContextID, Context] = {}
        self._defaults: dict[Language, Context] = {}

    def all(self) -> list[Context]:
        return list(self._by_id.values())

    def find(self, context_id: ContextID) -> Context:
        if context_id not in self._by_id:
            raise _missing(context_id)
        return self._by_id[context_id]

    def default(self, language: Language) -> Context:
        """The context of the cells that name none. One that was removed is made anew."""
        context = self._defaults.get(language)
        if context is None or context.id not in self._by_id:
            context = Context(language, _HOME)
            self._defaults[language] = self._by_id[context.id] = context
        return context

    async def create(self, wanted: NewContext) -> Context:
        cwd = os.path.normpath(os.path.join(_HOME, wanted.cwd or ""))
        if not os.path.isdir(cwd) or not os.access(cwd, os.X_OK):
            raise Refusal(f"cwd {cwd!r} is not a folder that the sandbox's user can enter: make it first")
        context = Context(wanted.language, cwd)
        await context.kernel()
        self._by_id[context.id] = context
        return context

    async def remove(self, context_id: ContextID) -> None:
        context = self.find(context_id)
        del self._by_id[context_id]
        await context.close()


def _missing(context_id: ContextID) -> Refusal:
    return Refusal(f"context {context_id} not found", HTTPStatus.NOT_FOUND)
