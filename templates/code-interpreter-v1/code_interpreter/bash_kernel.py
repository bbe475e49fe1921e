"""The bash_kernel package's kernel, with variables that last for one cell."""

from typing import Any

from bash_kernel.kernel import BashKernel

from . import launch


class Kernel(BashKernel):  # type: ignore[misc]
    def do_execute(self, code: str, silent: bool, *, cell_meta: dict[str, Any], **_: Any) -> Any:
        env: dict[str, str] = cell_meta.get("env", {})
        if not env:
            return super().do_execute(code, silent)
        names = " ".join(map(_quoted, env))
        assignments = " ".join(_quoted(f"{name}={value}") for name, value in env.items())
        self.bashwrapper.run_command(f"_before_cell=$(declare -p -- {names} 2>/dev/null); export -- {assignments}")
        try:
            return super().do_execute(code, silent)
        finally:
            self.bashwrapper.run_command(f'unset -v -- {names}; eval "$_before_cell"; unset _before_cell')


def _quoted(text: str) -> str:
    """Escapes every byte, since this is typed at a terminal, where a tab or Ctrl-C would act even within quotes."""
    return "$'" + "".join(f"\\x{byte:02x}" for byte in text.encode()) + "'"


if __name__ == "__main__":
    launch.initialize(Kernel).start()
