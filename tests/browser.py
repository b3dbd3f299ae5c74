"""A real Chromium, which reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OPTIONS = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
DESKTOP, PHONE = 1250, 390  # pixels wide
PATIENCE = 90  # [s]


@contextmanager
def new_page(width):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OPTIONS)
        page = browser.new_page(viewport={"width": width, "height": 720})
        page.set_default_timeout(PATIENCE * 1000)
        yield page


def rows_of(table):
    return [row.locator("th, td").all_inner_texts() for row in table.locator("tr").all()]
