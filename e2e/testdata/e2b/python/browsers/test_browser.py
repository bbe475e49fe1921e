"""The template browser, driven by Playwright. SITE is a mock that the sandbox may reach, and OTHER_SITE one that it may not."""

import io
import os
import sysconfig
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from support import PATIENCE, until

SITE, OTHER_SITE = os.environ["SITE"], os.environ["OTHER_SITE"]
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture
def create(space, request):
    def made(*command):
        box = space(*command or ("create", "browser", "--allow", SITE))
        request.addfinalizer(lambda: space("rm", "--force", box))
        return box

    return made


@pytest.fixture
def connect(space, playwright):
    def connected(box):
        address = space("forward", box, "--detach", "0:9222").split()[0]
        browser = playwright.chromium.connect_over_cdp(f"http://{address}", timeout=PATIENCE)
        browser.contexts[0].set_default_timeout(PATIENCE)
        return browser

    return connected


def test_through_a_published_port(space, create, connect):
    box = create()
    browser = connect(box)
    page = browser.contexts[0].new_page()
    page.goto(f"https://{SITE}/page")
    assert Image.open(io.BytesIO(page.screenshot())).convert("RGB").getpixel((600, 400)) == (0, 128, 0)

    browser.new_browser_cdp_session().send("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": "/home/user/Downloads"})
    page.click("a")
    assert until(lambda: space("exec", box, "--", "sh", "-c", "cat Downloads/report.txt || true")) == "the report"
    assert page.goto(f"https://{OTHER_SITE}").status == 403


def test_a_fork_keeps_its_pages(create, connect):
    box = create()
    page = connect(box).contexts[0].new_page()
    page.goto(f"https://{SITE}/page")
    page.fill("input", "typed")
    page.evaluate("window.count = 41; document.cookie = 'seen=yes'; crypto.randomUUID()")
    (copy,) = [p for p in connect(create("fork", box)).contexts[0].pages if SITE in p.url]
    assert copy.evaluate("[++count, document.cookie, document.querySelector('input').value]") == [42, "seen=yes", "typed"]
    assert copy.evaluate("fetch('/').then(reply => reply.text())").strip() == f"hello from {SITE}"
    assert page.evaluate("count") == 41
    assert copy.evaluate("crypto.randomUUID()") != page.evaluate("crypto.randomUUID()")


def test_sandboxes_draw_different_random_numbers(create, connect):
    def draw():
        page = connect(create()).contexts[0].new_page()
        page.goto(f"https://{SITE}/page")
        return page.evaluate("[Math.random(), crypto.randomUUID()]")

    assert not set(draw()) & set(draw())


INSIDE = """
import sys
from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    page = p.chromium.connect_over_cdp("http://localhost:9222", timeout=0).contexts[0].new_page()
    page.set_default_timeout(0)
    page.goto(sys.argv[1])
    with page.expect_download() as download:
        page.click("a")
    print(page.screenshot()[1:4].decode(), download.value.path().read_text())
"""


def test_from_inside(space, create):
    box, packages = create(), Path(sysconfig.get_path("purelib"))
    for name in ("playwright", "greenlet", "typing_extensions.py"):  # what pip would install
        space("cp", packages / name, f"{box}:{name}")
    assert space("exec", box, "--", "python3", "-c", INSIDE, f"https://{SITE}/page") == "PNG the report"
