"""The manual's generated parts are current, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys

import pytest

import sweep
from docs.tools.reference import renewed
from tests.manual.pages import DOCS, PAGES, ROOT


def test_the_generated_parts_are_current():
    pages = {page: page.read_text(encoding="utf-8") for page in PAGES}
    assert [name for name, text in pages.items() if text != renewed(text)] == [], "run make reference"


def test_every_exported_name_is_in_the_manual():
    assert set(sweep.__all__) <= set(re.findall(r"sweep\.(\w+)", (DOCS / "python.md").read_text(encoding="utf-8")))


def build_site(root, site):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", root / "mkdocs.yml", "--site-dir", site]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_site_builds_with_every_link_whole_and_needs_no_network(tmp_path):
    built = build_site(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    assert "Sweep my script" in (tmp_path / "search" / "search_index.json").read_text(encoding="utf-8")
    assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', (tmp_path / "index.html").read_text("utf-8"))


@pytest.mark.slow
def test_a_broken_link_or_anchor_fails_the_build(tmp_path):
    shutil.copytree(DOCS / "tools", tmp_path / "docs" / "tools")
    (tmp_path / "mkdocs.yml").write_text((ROOT / "mkdocs.yml").read_text().partition("\nnav:")[0])
    (tmp_path / "docs" / "page.md").write_text("# Page\n\n[a](../gone.py) [b](../README.md#nowhere)")
    (tmp_path / "README.md").write_text("# Home\n\n[c](docs/page.md#page)")
    built = build_site(tmp_path, tmp_path / "site")
    assert built.returncode == 1
    assert ("gone.py" in built.stderr, "#nowhere" in built.stderr, "#page" in built.stderr) == (True, True, False)
