"""IPython's kernel, made to fit a sandbox that it may be older than."""

import contextlib
import importlib
import os
import random
import site
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.zmqshell import ZMQInteractiveShell
from traitlets import Type

from . import launch, sandbox
from .formats import Formatter


class Shell(ZMQInteractiveShell):
    display_formatter: Formatter

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)

    def ask_exit(self) -> None:
        """exit() ends the cell, as sys.exit() does, and not the kernel under the next one."""
        raise SystemExit


class PythonKernel(IPythonKernel):
    shell_class = Type(Shell)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._identity = sandbox.identity()
        self._variables = sandbox.variables()

    async def do_execute(self, *args: Any, cell_meta: dict[str, Any] | None = None, **kwargs: Any) -> Any:
        self._follow_sandbox()
        _find_new_packages()
        with _overridden((cell_meta or {}).get("env", {})):
            return await super().do_execute(*args, cell_meta=cell_meta, **kwargs)

    def _follow_sandbox(self) -> None:
        """Catches up with a create or a fork since the last cell."""
        if (identity := sandbox.identity()) != self._identity:
            _reseed()
            self._identity = identity
        if (variables := sandbox.variables()) != self._variables:
            for name in self._variables.keys() - variables.keys():
                os.environ.pop(name, None)
            os.environ.update(variables)
            time.tzset()
            self._variables = variables


def _reseed() -> None:
    random.seed()
    tempfile._name_sequence = None  # type: ignore[attr-defined]  # it has a generator of its own
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _find_new_packages() -> None:
    """pip installs in the user's folder, which is not on the path unless it existed when Python started."""
    folder = site.getusersitepackages()
    if folder not in sys.path and os.path.isdir(folder):
        sys.path.insert(min(sys.path.index(path) for path in site.getsitepackages() if path in sys.path), folder)
        site.addsitedir(folder)
        importlib.invalidate_caches()


@contextlib.contextmanager
def _overridden(env: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in env}
    try:
        os.environ.update(env)
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _preload(shell: Shell) -> None:
    """Does once, in memory that all sandboxes share, what makes a first table, chart or traceback slow."""
    import pandas
    from matplotlib import pyplot

    table = pandas.DataFrame({"x": [0.0, 1.0]})
    figure, axes = pyplot.subplots()
    axes.plot(table["x"])
    for value in (table, figure):
        shell.display_formatter.format(value)
    pyplot.close(figure)
    try:
        raise ValueError
    except ValueError as error:
        shell.InteractiveTB.structured_traceback(ValueError, error, error.__traceback__, tb_offset=0)


if __name__ == "__main__":
    app = launch.initialize(PythonKernel)
    if "--preload" in sys.argv:
        _preload(Shell.instance())
    del sys.argv[1:]  # or a cell's argparse would trip over them
    app.start()
