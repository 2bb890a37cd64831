"""Photograph a report for docs/pictures/report.jpg.

    lsfm demo demo && python scripts/make_report_picture.py demo/report.html

Needs playwright, and Chromium on the path.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/pictures/report.jpg"
WIDTH, HEIGHT, GAP = 1000, 820, 16
OPTIONS = [
    "--no-sandbox", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
    "--use-angle=swiftshader", "--enable-unsafe-swiftshader",
]  # fmt: skip


def main():
    sheet = Image.new("RGB", (2 * WIDTH + GAP, HEIGHT), "white")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OPTIONS)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        sheet.paste(Image.open(io.BytesIO(page.screenshot())))
        page.get_by_label("Age", exact=True).fill("25")
        page.get_by_label("Shape 2", exact=True).fill("0.8")
        page.evaluate("document.querySelector('#viewer').scrollIntoView()")
        sheet.paste(Image.open(io.BytesIO(page.screenshot())), (WIDTH + GAP, 0))
    sheet.save(PICTURE, quality=80, optimize=True)


if __name__ == "__main__":
    main()
