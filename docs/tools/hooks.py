"""MkDocs hooks that add the README to the site, with every other file outside docs/ that a page links to.

Links are written so that they work in the repository. Here they are pointed at the site's copies. A link to a missing
file is left as it is, so that the strict build fails on it.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
SOURCE_CODE = {".py", ".yaml", ".json"}  # each is shown as a page of its own
FIRST_IN_SEARCH = {"sweep-file.md", "commands.md"}

_sources: dict[str, Path] = {}  # each file of the repository, by its path in the site


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir)
    _sources.clear()
    _sources.update({file.src_uri: docs / file.src_uri for file in files.documentation_pages()})
    waiting = [docs.parent / "README.md", *(target for page in _sources.values() for target in _linked(page))]
    while waiting:
        source = waiting.pop()
        uri = _uri(source, docs)
        if source.is_file() and not source.is_relative_to(docs) and uri not in _sources:
            _sources[uri] = source
            files.append(File.generated(config, uri, content=_content(source)))
            waiting += _linked(source) if source.suffix == ".md" else []
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    source = _sources[page.file.src_uri]
    if page.file.src_uri in FIRST_IN_SEARCH:
        page.meta["search"] = {"boost": 3}

    def relink(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        if not target.is_file():
            return link[0]
        return os.path.relpath(_uri(target, Path(config.docs_dir)), Path(page.file.src_uri).parent)

    return LINK.sub(relink, markdown)


def _linked(page: Path) -> list[Path]:
    return [(page.parent / link).resolve() for link in LINK.findall(page.read_text(encoding="utf-8"))]


def _uri(source: Path, docs: Path) -> str:
    if source.is_relative_to(docs):
        return source.relative_to(docs).as_posix()
    if source == docs.parent / "README.md":
        return "index.md"
    return f"repository/{source.relative_to(docs.parent).as_posix()}" + (".md" if _is_code(source) else "")


def _is_code(source: Path) -> bool:
    return source.suffix in SOURCE_CODE or not source.suffix


def _content(source: Path) -> bytes | str:
    if not _is_code(source):
        return source.read_bytes()
    return f"# {source.name}\n\n```{source.suffix[1:]}\n{source.read_text(encoding='utf-8')}```\n"
