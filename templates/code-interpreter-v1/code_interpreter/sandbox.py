"""What the agent tells of the sandbox. This program started before the sandbox existed, so it has to ask."""

import os
from pathlib import Path

_FACTS = Path("/run/space")


def variables() -> dict[str, str]:
    """The sandbox's own environment variables."""
    entries = (os.fsdecode(entry).partition("=") for entry in _read("environ").split(b"\0") if entry)
    return {name: value for name, _, value in entries}


def identity() -> bytes:
    """Differs in each sandbox and fork, and outlasts a pause."""
    return _read("machine-id")


def _read(name: str) -> bytes:
    try:
        return (_FACTS / name).read_bytes()
    except FileNotFoundError:
        return b""
