"""The template desktop, through E2B's desktop SDK, and its stream in the host's Chromium."""

import io

import pytest
from e2b_desktop import Sandbox
from PIL import Image
from playwright.sync_api import sync_playwright
from support import launch, until

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def desktop():
    created = Sandbox.create(timeout=1800, resolution=(800, 600))
    yield created
    created.kill()


def test_screenshot_and_mouse(desktop):
    assert desktop.get_screen_size() == Image.open(io.BytesIO(desktop.screenshot())).size == (800, 600)
    desktop.move_mouse(123, 234)
    assert desktop.get_cursor_position() == (123, 234)


def test_keyboard_and_the_stream(desktop):
    desktop.launch("xfce4-terminal")
    until(lambda: "Terminal - user" in desktop.commands.run("xdotool search --onlyvisible --name . getwindowname %@ || true").stdout)
    desktop.left_click(400, 300)  # the desktop may have started after it, and taken the focus
    desktop.write("touch by-sdk")
    desktop.press("enter")
    until(lambda: desktop.files.exists("by-sdk"))

    desktop.stream.start(require_auth=True)
    with sync_playwright() as playwright:
        page = launch(playwright)
        page.goto(desktop.stream.get_url(auth_key=desktop.stream.get_auth_key()))
        page.wait_for_selector("html.noVNC_connected")
        screen = page.locator("#noVNC_container canvas")
        until(lambda: len(Image.open(io.BytesIO(screen.screenshot())).getcolors(1 << 24)) > 100)
        screen.focus()
        page.keyboard.type("touch streamed\n", delay=100)
        until(lambda: desktop.files.exists("streamed"))
    desktop.stream.stop()
