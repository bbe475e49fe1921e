"""What the tests of the browser and desktop templates share."""

import time

# Milliseconds. A page loads slowly in an emulated VM.
PATIENCE = 240_000


def until(holds):
    deadline = time.monotonic() + PATIENCE / 1000
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return result


def launch(playwright):
    """Starts the host's Chromium, which trusts the E2B listener's certificates, and returns a page."""
    browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=["--ignore-certificate-errors"])
    page = browser.new_page()
    page.set_default_timeout(PATIENCE)
    return page
