"""A kernel that passes its cells to javascript_kernel.js, in one Node process."""

import codecs
import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

from ipykernel.kernelbase import Kernel as Base

from . import launch


class Kernel(Base):  # type: ignore[misc]
    implementation, implementation_version, banner = "node", "1", ""
    language_info = {"name": "javascript", "mimetype": "text/javascript", "file_extension": ".js"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = ["node", Path(__file__).with_suffix(".js"), str(theirs.fileno())]
            self._node = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._channel = self._socket.makefile("rw")
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams = {self._node.stdout: ("stdout", decoder("replace")), self._node.stderr: ("stderr", decoder("replace"))}
        self._channel.readline()  # from now on, an interrupt does not end Node

    def pre_handler_hook(self) -> None:
        """An interrupt goes to the process group, and Node answers it."""
        self.saved_sigint_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)

    def do_execute(self, code: str, silent: bool, *, cell_meta: dict[str, Any], **_: Any) -> Any:
        print(json.dumps({"code": code, "env": cell_meta.get("env", {})}), file=self._channel, flush=True)
        while self._socket not in select.select([self._socket, *self._streams], [], [])[0]:
            self._relay_output()
        self._relay_output()
        if not (line := self._channel.readline()):
            os._exit(self._node.wait())  # the server reports it, and starts another kernel
        reply = json.loads(line)
        if "error" in reply:
            self.send_response(self.iopub_socket, "error", reply["error"])
        elif "data" in reply:
            self.send_response(self.iopub_socket, "execute_result", reply | {"execution_count": self.execution_count, "metadata": {}})
        return {"status": "ok", "execution_count": self.execution_count, "payload": [], "user_expressions": {}}

    def _relay_output(self) -> None:
        for pipe in select.select(list(self._streams), [], [], 0)[0]:
            name, decoder = self._streams[pipe]
            if data := os.read(pipe.fileno(), 1 << 20):  # all that a pipe can hold
                self.send_response(self.iopub_socket, "stream", {"name": name, "text": decoder.decode(data)})
            else:
                del self._streams[pipe]


if __name__ == "__main__":
    launch.initialize(Kernel).start()
