import re

import pytest

from manual.pages import PAGES, anchors, links, prose
from support import ROOT


def destination(page, link):
    path = link.partition("#")[0]
    return ((ROOT / page).parent / path).resolve() if path else ROOT / page


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for link in links(page):
        if link.startswith("https://"):
            continue
        target = destination(page, link)
        assert target.exists(), link
        if anchor := link.partition("#")[2]:
            assert anchor in anchors(target), link


@pytest.mark.parametrize("page", PAGES)
def test_paths_in_the_repository_exist(page):
    folders = r"\.ci|benches|crates|docs|examples|scripts|tests"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {destination("README.md", link) for link in links("README.md")}
    assert [page for page in PAGES if ROOT / page not in linked] == ["README.md"]
