"""The start of a kernel's process, as KernelProcess asks for it."""

import os
import sys

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel
from traitlets.config import Config


class App(IPKernelApp):
    def log_connection_info(self) -> None:
        """Its advice is for a person at a terminal."""


def initialize(kernel: type[Kernel]) -> IPKernelApp:
    connection_file, cwd = sys.argv[1:3]
    os.chdir(cwd)
    config = Config()
    config.HistoryManager.enabled = False  # it would write each cell to a database
    config.InteractiveShell.colors = "nocolor"
    config.InteractiveShell.display_page = True
    app = App.instance(config=config, kernel_class=kernel, connection_file=connection_file)
    app.initialize([])
    return app
