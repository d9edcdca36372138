import re
import runpy

import pytest

import biasfix
from support.samples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_reference_matches_the_help():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == made, "run docs/make_reference.py"


def test_every_public_name_is_documented():
    page = prose(ROOT / "docs/python.md")
    assert [name for name in biasfix.__all__ if not re.search(rf"`{name}\b", page)] == []
    assert [name for name in biasfix.__all__ if not getattr(biasfix, name).__doc__] == []


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_headline_figures_are_those_of_the_figures_page(name):
    cell = r"(?<=\| )([\d.]+%?) (?=\|)"
    headline = set(re.findall(cell, prose(ROOT / name)))
    assert headline and headline <= set(re.findall(r"\d[\d.]*\d%?|\d%?", prose(ROOT / "docs/figures.md")))
