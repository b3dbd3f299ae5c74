"""The manual's command lines and links."""

import importlib
import re
import shlex
from pathlib import Path

import pytest
from training_cases import config

from sim2real.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
LINES = {
    tuple(shlex.split(line, comments=True))
    for text in PAGES.values()
    for line in re.findall(r"^sim2real (.*)", text.replace("\\\n", " "), re.M)
}
NEEDS_MORE = re.compile(r"\.(py|xml|json|onnx|usda|csv)$|^-|cuda")  # a file of the reader's, a sweep or a GPU


def test_every_command_takes_the_flags_that_it_is_shown_with(monkeypatch):
    monkeypatch.setattr("sim2real.registry.load_plugin", lambda _: None)
    for name in {line[0] for line in LINES}:
        monkeypatch.setattr(importlib.import_module(f"sim2real.cli.commands.{name}"), "run", lambda _: 7)
    assert len(LINES) > 50 and {main(line) for line in LINES} == {7}


@pytest.mark.parametrize(
    "overrides",
    sorted(line[1:] for line in LINES if line[0] == "train" and not any(map(NEEDS_MORE.search, line))),
    ids=" ".join,
)
def test_a_training_line_makes_a_config_that_fits_its_robot(overrides):
    assert config(*overrides).checked_robot().joints


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page, re.M)
        }

    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(PAGES[target])), (page.name, path, anchor)
