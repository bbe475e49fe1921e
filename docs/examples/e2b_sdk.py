"""Writes a script into a sandbox and runs it, with E2B's own SDK."""

import os
import sys

from e2b import Sandbox

if not os.environ.get("E2B_API_URL"):
    sys.exit('The SDK would turn to E2B\'s servers: run `eval "$(space env)"` first.')

with Sandbox.create() as sandbox:
    sandbox.files.write("answer.sh", "echo 6 x 7 = $((6 * 7))")
    print(sandbox.commands.run("sh answer.sh").stdout, end="")
