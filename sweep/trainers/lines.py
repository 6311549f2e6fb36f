"""The lines of a file that may be huge, endless or not text at all, in bounded memory."""

import re
from collections.abc import Iterator
from pathlib import Path

_CHUNK = 1 << 20
_TAIL_LINES = 15
_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")


def batches(path: Path, longest: int, whole: bool = True) -> Iterator[list[str]]:
    """The lines without colours, many at a time. A longer line than `longest` loses its middle.

    A carriage return ends a line too, since progress bars write nothing else. Unless the file is `whole`, a last
    line that has no end is left out.
    """
    unfinished = ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while chunk := file.read(_CHUNK):
            lines = _COLOURS.sub("", unfinished + chunk).split("\n")
            if max(map(len, lines)) > longest:
                lines = [_shorten(line, longest) for line in lines]
            unfinished = lines.pop()
            yield lines
    if unfinished and whole:
        yield [unfinished]


def plain(line: str, longest: int) -> str:
    """One line as `batches` would give it."""
    return _shorten(_COLOURS.sub("", line), longest)


def _shorten(line: str, longest: int) -> str:
    if len(line) <= longest:
        return line
    half = longest // 2
    return f"{line[:half].rstrip('0123456789.e+-')} … {line[-half:]}"  # half a number would read as a number


def tail(path: Path) -> str:
    """The last lines that aren't blank, short enough to show."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 16_384))
        lines = _COLOURS.sub("", file.read(16_384).decode(errors="replace")).splitlines()
    printable = (re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", line) for line in lines if line.strip())
    return "\n".join([_shorten(line, 300) for line in printable][-_TAIL_LINES:])
