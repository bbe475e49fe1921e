"""What the SDKs send and parse, and how Jupyter's messages become that."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus
from typing import Any, NewType, Self

type Json = None | bool | int | float | str | list[Json] | dict[str, Json]
type Event = dict[str, Json]

ContextID = NewType("ContextID", str)

DATA_MIME = "application/vnd.space.data+json"
CHART_MIME = "application/vnd.space.chart+json"

_FIELD_OF_MIME = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    DATA_MIME: "data",
    CHART_MIME: "chart",
}


class Refusal(Exception):
    """A request that cannot be served, with words for the caller."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


class Language(StrEnum):
    PYTHON = "python"
    BASH = "bash"
    JAVASCRIPT = "javascript"

    @classmethod
    def parse(cls, name: str | None) -> Self:
        try:
            wanted = (name or "python").strip().lower()
            return cls.JAVASCRIPT if wanted == "js" else cls(wanted)
        except ValueError:
            raise Refusal(f"the language {name!r} is not supported: this template runs {', '.join(cls)}") from None


@dataclass(frozen=True)
class Cell:
    """The body of POST /execute."""

    code: str
    context_id: ContextID | None
    language: Language
    env: dict[str, str]

    @classmethod
    def parse(cls, body: bytes) -> Self:
        fields = _fields(body, "code", "context_id", "language", "env_vars")
        code, context_id, language = (_text(fields, name) for name in ("code", "context_id", "language"))
        if code is None:
            raise Refusal("code is missing")
        if context_id and language:
            raise Refusal("give context_id or language, not both")
        return cls(code, ContextID(context_id) if context_id else None, Language.parse(language), _env(fields.get("env_vars")))


@dataclass(frozen=True)
class NewContext:
    """The body of POST /contexts."""

    language: Language
    cwd: str | None

    @classmethod
    def parse(cls, body: bytes) -> Self:
        fields = _fields(body or b"{}", "language", "cwd")
        return cls(Language.parse(_text(fields, "language")), _text(fields, "cwd"))


def _fields(body: bytes, *known: str) -> dict[str, Json]:
    try:
        fields = json.loads(body)
        json.dumps(fields, ensure_ascii=False).encode()  # a lone surrogate cannot be sent to a kernel
    except ValueError as error:
        raise Refusal(f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Refusal("the body is not a JSON object")
    for name, value in fields.items():
        if name not in known and value is not None:
            raise Refusal(f"the field {name!r} is not supported")
    return fields


def _text(fields: dict[str, Json], name: str) -> str | None:
    value = fields.get(name)
    if value is None or isinstance(value, str):
        return value
    raise Refusal(f"{name} must be a string")


def _env(given: Json) -> dict[str, str]:
    if not isinstance(given, dict | None):
        raise Refusal("env_vars must be an object")
    env = {}
    for name, value in (given or {}).items():
        if not isinstance(value, str) or not name or "=" in name or "\0" in name + value:
            raise Refusal(f"the variable {name!r} is invalid: it needs a name without '=', a string as its value, and no NUL")
        env[name] = value
    return env


def stream_event(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def error_event(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def event_of(kind: str, content: Mapping[str, Any]) -> Event | None:
    """Translates a message of a kernel's IOPub channel, if the SDKs have a place for it."""
    match kind:
        case "execute_input":
            return {"type": "number_of_executions", "execution_count": content["execution_count"]}
        case "stream":
            return stream_event(content["name"], content["text"])
        case "error":
            # Only Bash's errors have no name. Their value is the exit status.
            return error_event(content["ename"] or "CommandError", content["evalue"], "\n".join(content["traceback"]))
        case "execute_result" | "display_data" | "update_display_data":
            bundle: dict[str, Json] = content["data"]
            result: Event = {"type": "result", "is_main_result": kind == "execute_result"}
            result |= {_FIELD_OF_MIME[mime]: value for mime, value in bundle.items() if mime in _FIELD_OF_MIME}
            if extra := {mime: value for mime, value in bundle.items() if mime not in _FIELD_OF_MIME}:
                result["extra"] = extra
            return result
    return None
