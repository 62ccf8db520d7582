"""The manual's commands parse, and its links lead somewhere."""

import importlib
import re
import shlex

import pytest

from tests.helpers import ROOT, parse_only

PAGES = [ROOT / "README.md", ROOT / "recipes/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMAND = re.compile(r"^(?:pairlab (?P<name>[a-z-]+)|(?:python|accelerate launch) run_(?P<script>\w+)\.py) (.*)$", re.M)
COMMANDS = [
    ((found["script"] or found["name"]).replace("-", "_"), found[3])
    for page in PAGES
    for block in page.read_text("utf-8").split("```")[1::2]
    for found in COMMAND.finditer(block)
]


@pytest.mark.parametrize(("script", "flags"), [one for one in COMMANDS if one[0] != "report"])
def test_a_command_parses(script, flags):
    parse_only(importlib.import_module(f"run_{script}"), shlex.split(flags, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / file if file else page).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
