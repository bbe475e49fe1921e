"""Watching folders: the sync client polls, and the async one streams."""

import asyncio
import inspect

import pytest
from e2b import AsyncSandbox, FileNotFoundException, InvalidArgumentException, SandboxException


def news(handle):
    return [f"{event.type.value} {event.name}" for event in handle.get_new_events()]


def test_a_poll_has_all_that_happened_before_it(sandbox):
    sandbox.files.make_dir("polled/below")
    flat, deep = sandbox.files.watch_dir("polled"), sandbox.files.watch_dir("~/polled", recursive=True)
    sandbox.files.write("polled/below/file", "text")
    assert news(deep) == ["create below/file", "chmod below/file", "write below/file"]
    assert news(flat) == []
    sandbox.commands.run("cd polled; mv below/file file; rm file")
    assert news(deep) == ["rename below/file", "create file", "remove file"]
    assert news(flat) == ["create file", "remove file"]
    flat.stop()
    deep.stop()


def test_only_a_folder_is_watched(sandbox):
    with pytest.raises(FileNotFoundException):
        sandbox.files.watch_dir("missing")
    with pytest.raises(InvalidArgumentException):
        sandbox.files.watch_dir("/etc/passwd")


def test_an_event_can_describe_its_file(sandbox):
    if "include_entry" not in inspect.signature(sandbox.files.watch_dir).parameters:
        pytest.skip("this SDK has no entries in events")
    sandbox.files.write("described/file", "")
    handle = sandbox.files.watch_dir("described", include_entry=True)
    sandbox.files.write("described/file", "four")
    assert [(event.entry.path, event.entry.size) for event in handle.get_new_events()] == [("/home/user/described/file", 4)]
    handle.stop()


def test_a_stream_follows_new_folders(sandbox):
    async def watch():
        box, events = await AsyncSandbox.connect(sandbox.sandbox_id), asyncio.Queue()
        await box.files.make_dir("streamed")
        handle = await box.files.watch_dir("streamed", events.put_nowait, recursive=True, timeout=0)
        await box.commands.run("mkdir -p streamed/a/b; echo text > streamed/a/b/file")
        seen = []
        while "write a/b/file" not in seen:
            event = await asyncio.wait_for(events.get(), 120)
            seen.append(f"{event.type.value} {event.name}")
        await handle.stop()
        assert {"create a", "create a/b", "create a/b/file"} <= set(seen)

    asyncio.run(watch())


def test_a_polled_watch_lasts_through_a_pause(sandbox):
    sandbox.files.make_dir("paused")
    handle = sandbox.files.watch_dir("paused")
    sandbox.commands.run("mkdir paused/before")
    sandbox.pause()
    with pytest.raises(SandboxException):
        handle.get_new_events()
    sandbox.connect()
    sandbox.commands.run("mkdir paused/after")
    assert news(handle) == ["create before", "create after"]
    handle.stop()
