"""Capture report.png and article.png from the page of the example articles.

Run `python docs/capture_pictures.py` after a change to the page or the pretrained model. It needs
Chromium on PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        path = Path(directory, "stories.html")
        arguments = ["stories", DOCS.parent / "examples/articles", "--model", "pretrained"]
        subprocess.run(
            [sys.executable, "-m", "eventlens.cli", *arguments, "--out", path], check=True
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
        page.goto(path.as_uri())
        page.screenshot(path=DOCS / "report.png")

        page.locator(".sources a", has_text="Captain arrested").click()
        page.locator(".text mark", has_text="arrested").first.click()
        page.locator(".article").screenshot(path=DOCS / "article.png")


if __name__ == "__main__":
    main()
