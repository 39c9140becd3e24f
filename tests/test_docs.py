import re

import pytest
import typer

from harness.cli import app
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_the_manual_stays_short_enough_to_read():
    assert sum(len(page.read_text().split()) for page in (ROOT / "docs").glob("*.md")) <= 22_000


def test_the_reference_names_every_command_and_option():
    reference = (ROOT / "docs" / "commands.md").read_text()
    for name, command in typer.main.get_command(app).commands.items():
        assert f"`{name}" in reference
        options = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        assert [option for option in options if option not in reference] == []
