"""One run of a Jupyter kernel, from the server's side."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Self

import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient

from . import sandbox
from .wire import Cell, Event, Language, Refusal, error_event, event_of, stream_event

# A kernel ignores an interrupt that comes just before its cell does, so it is repeated.
_INTERRUPT_SECONDS = 5

type Emit = Callable[[Event], None]


@dataclass
class _Execution:
    message_id: str
    emit: Emit
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class KernelProcess:
    def __init__(self, process: asyncio.subprocess.Process, client: AsyncKernelClient, folder: str) -> None:
        self._process, self._client, self._folder = process, client, folder
        self._execution: _Execution | None = None
        self._readers: list[asyncio.Task[None]] = []
        self._killed = False
        self._end_is_known = False
        self._ended = asyncio.create_task(self._await_end())

    @classmethod
    async def start(cls, language: Language, cwd: str, preload: bool) -> Self:
        folder = tempfile.mkdtemp(prefix="kernel-")
        client = AsyncKernelClient(transport="ipc", ip=f"{folder}/socket", connection_file=f"{folder}/connection.json")
        client.context.setsockopt(zmq.RCVHWM, 0)  # a full queue would drop output
        client.context.setsockopt(zmq.RECONNECT_IVL_MAX, 1000)  # milliseconds
        client.write_connection_file()
        command = [sys.executable, "-m", f"{__package__}.{language}_kernel", client.connection_file, cwd]
        process = await asyncio.create_subprocess_exec(
            *command,
            *(["--preload"] if preload else []),
            cwd=Path(__file__).parent.parent,
            env=os.environ | sandbox.variables(),
            stdin=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        client.start_channels(stdin=False, hb=False, control=False)
        kernel = cls(process, client, folder)
        ready = asyncio.create_task(kernel._await_ready())
        await asyncio.wait([ready, kernel._ended], return_when=asyncio.FIRST_COMPLETED)
        if not kernel.alive:
            ready.cancel()
            message = f"the {language} kernel {kernel._fate()} as it started: see the output of the sandbox's start command"
            raise Refusal(message, HTTPStatus.INTERNAL_SERVER_ERROR)
        kernel._readers = [asyncio.create_task(kernel._relay_output()), asyncio.create_task(kernel._discard_replies())]
        return kernel

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def execute(self, cell: Cell, emit: Emit, abandoned: asyncio.Event) -> None:
        """Runs a cell to its end, and interrupts it if it is abandoned. The caller runs one at a time."""
        request = self._client.session.msg(
            "execute_request",
            {"code": cell.code, "silent": False, "store_history": True, "allow_stdin": False, "stop_on_error": False},
            metadata={"env": cell.env},
        )
        self._execution = _Execution(request["header"]["msg_id"], emit)
        self._client.shell_channel.send(request)
        interrupter = asyncio.create_task(self._interrupt_when(abandoned))
        try:
            await self._execution.ended.wait()
        finally:
            interrupter.cancel()

    def report_death(self, emit: Emit) -> None:
        """Tells, once, of a death that came between cells."""
        if not self.alive and not self._end_is_known:
            self._end_is_known = True
            text = f"The kernel {self._fate()} after the last cell. This one runs in a new kernel, without the earlier variables.\n"
            emit(stream_event("stderr", text))

    async def kill(self) -> None:
        self._killed = self._end_is_known = True
        if self.alive:
            self._signal(signal.SIGKILL)
        await self._ended

    async def _await_ready(self) -> None:
        # wait_for_ready alone asks each second, which slows a start that is slow already.
        self._client.kernel_info()
        await self._client.get_shell_msg()
        await self._client.wait_for_ready()

    async def _interrupt_when(self, abandoned: asyncio.Event) -> None:
        await abandoned.wait()
        while self.alive:
            self._signal(signal.SIGINT)
            await asyncio.sleep(_INTERRUPT_SECONDS)

    def _signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    async def _relay_output(self) -> None:
        while True:
            try:
                message = await self._client.get_iopub_msg()
                execution = self._execution
                if execution is None or message["parent_header"].get("msg_id") != execution.message_id:
                    continue
                if message["msg_type"] == "status" and message["content"]["execution_state"] == "idle":
                    self._finish()
                elif event := event_of(message["msg_type"], message["content"]):
                    execution.emit(event)
            except (KeyError, TypeError, ValueError) as error:  # a cell can publish anything
                print(f"dropped a kernel's malformed message: {error!r}", file=sys.stderr)

    async def _discard_replies(self) -> None:
        while True:
            await self._client.get_shell_msg()

    async def _await_end(self) -> None:
        await self._process.wait()
        for reader in self._readers:
            reader.cancel()
        await asyncio.gather(*self._readers, return_exceptions=True)
        if self._execution:
            cause = "the context was restarted or removed" if self._killed else f"the kernel {self._fate()}"
            self._execution.emit(error_event("KernelDied", f"{cause} while the code ran, and its variables are lost"))
            self._end_is_known = True
            self._finish()
        self._client.shell_channel.stop()
        self._client.iopub_channel.stop()
        self._client.context.destroy(linger=0)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _finish(self) -> None:
        if self._execution:
            self._execution.ended.set()
        self._execution = None

    def _fate(self) -> str:
        code = self._process.returncode or 0
        if code == -signal.SIGKILL:
            return "was killed, perhaps for lack of memory,"
        return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
