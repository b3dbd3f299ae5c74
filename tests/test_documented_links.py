"""The links of the README and the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page, re.M)
        }

    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(PAGES[target])), (page.name, path, anchor)
