"""Reads a CSV file as people save it: finds its delimiter and its header, and gives all rows the same length."""

import csv
import gzip
import io
import statistics
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sweep.search_spaces.importers.cells import Cells, looks_numeric
from sweep.search_spaces.problems import Place, Problem, Refused

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
UNNAMED = "index"  # pandas and R leave the name of their first column empty
_SAMPLE = 50
_TOTALS = ("total", "totals", "grand total")
_STATISTICS = ("sum", "mean", "average", "median")  # these may also be the values of a column of words

Line = tuple[int, list[str]]  # a row's line in the file, and its cells


@dataclass(frozen=True)
class Table:
    file: str
    columns: tuple[str, ...]
    rows: tuple[Line, ...]
    cells: Cells

    def refuse(self, line: int | None, message: str) -> Refused:
        return _refusal(self.file, line, message)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, in any case."""
        folded = {snake_case(column): column for column in reversed(self.columns)}
        found = (name if name in self.columns else folded.get(snake_case(name)) for name in names)
        return next(filter(None, found), None)


def snake_case(heading: str) -> str:
    return heading.casefold().replace(" ", "_")


def read(path: Path, note: Callable[[str], None]) -> Table:
    file, text = str(path), _text(path)
    delimiter = max(";\t,|", key=lambda mark: _fit(list(islice(_lines(text[:100_000], mark, file), _SAMPLE))))
    lines = list(islice(_lines(text, delimiter, file), MAX_ROWS + _SAMPLE))
    if lines and text.count('"') % 2 and any("\n" in cell for cell in lines[-1][1]):
        raise _refusal(file, lines[-1][0], "A quote in this row is never closed.")
    start = _header_index(lines[:_SAMPLE])
    if start is None or start + 1 == len(lines):
        raise _refusal(file, None, "This needs a row that names the columns, and at least one row below it.")
    if len(lines) - start - 1 > MAX_ROWS:
        raise _refusal(file, None, f"There are more than {MAX_ROWS:,} rows, which is the limit.")
    if start:
        note(f"The header is on line {lines[start][0]}; what stands above it is left out.")
    rows = list(_body(file, lines[start][1], lines[start + 1 :], note))
    columns, rows = _named_columns(file, lines[start], rows)
    if not rows:
        raise _refusal(file, lines[start][0], "No row follows the header.")
    distinct = dict.fromkeys(cell for _, row in rows for cell in row)
    _note_lookalikes(distinct, note)
    return Table(file, columns, tuple(rows), Cells.suiting(distinct, delimiter))


def _note_lookalikes(cells: Iterable[str], note: Callable[[str], None]) -> None:
    first: dict[str, str] = {}
    for cell in cells:
        if cell[:1].isalpha():
            plain = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
            if first.setdefault(plain, cell) != cell and plain not in ("true", "false", "nan"):
                note(f"{first[plain]} and {cell} are spelled differently, so they are two values.")


def _refusal(file: str, line: int | None, message: str) -> Refused:
    return Refused(Problem(Place(file, line), message))


def _text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _refusal(str(path), None, f"This holds more than {MAX_BYTES // 10**6} MB, which is the limit.")
        text = data.decode("utf-8-sig")
    except (OSError, EOFError, zlib.error) as error:
        raise _refusal(str(path), None, f"This can't be read: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise _refusal(str(path), None, "This is not UTF-8 text. Save it as CSV UTF-8.")
    return text


def _lines(text: str, delimiter: str, file: str) -> Iterator[Line]:
    """The rows that aren't blank."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    seen: dict[str, str] = {}  # a long table repeats most of its cells
    line = 1
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                raise _refusal(file, line, f"This row has more than {MAX_COLUMNS:,} columns, which is the limit.")
            cells = [
                seen.get(cell) or seen.setdefault(cell, unicodedata.normalize("NFC", cell.strip())) for cell in row
            ]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _refusal(file, line, f"This row can't be read: {error}. Is a quote left open?") from None


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _header_index(lines: Sequence[Line]) -> int | None:
    """Finds the header: the first row of words that has as many cells as the rows below it. A title has fewer."""
    for index, (_, cells) in enumerate(lines):
        below = statistics.median_high([_filled(row) for _, row in lines[index + 1 :]] or [0])
        unnamed = not cells[0] and _filled(cells) > 1
        is_remark = cells[0].startswith(("# ", "sep="))
        if _filled(cells) + unnamed >= below and not is_remark and not any(map(looks_numeric, cells)):
            return index
    return None


def _fit(lines: Sequence[Line]) -> tuple[int, int]:
    """How well a delimiter explains the file: the rows that match a header of several columns, and its width."""
    start = _header_index(lines)
    if start is None or _filled(lines[start][1]) < 2:
        return (0, 0)
    header = lines[start][1]
    return sum(len(row) > 1 and not any(row[len(header) :]) for _, row in lines[start:]), _filled(header)


def _body(file: str, header: list[str], lines: Sequence[Line], note: Callable[[str], None]) -> Iterator[Line]:
    width = len(header)
    numbered = sum(looks_numeric(row[0]) for _, row in lines[:_SAMPLE]) > min(len(lines), _SAMPLE) / 2
    for line, row in lines:
        alone = width > 1 and _filled(row) == 1 and row[0] and not looks_numeric(row[0])
        word = row[0].casefold().rstrip(":")
        is_total = word in _TOTALS or (numbered and word in _STATISTICS)
        if row == header or row[0].startswith("# ") or is_total or (alone and (numbered or len(row) == 1)):
            note(f"Line {line} ({row[0][:40]}) is a heading, a remark or a total, and is left out.")
        elif any(row[width:]):
            cure = "Put quotes around a cell that holds the delimiter."
            raise _refusal(file, line, f"This row has {len(row)} cells, but the header has {width}. {cure}")
        else:
            yield line, row if len(row) == width else (row + [""] * width)[:width]


def _named_columns(file: str, header: Line, rows: list[Line]) -> tuple[tuple[str, ...], list[Line]]:
    line, names = header
    kept = [index for index, name in enumerate(names) if name or any(row[index] for _, row in rows)]
    for index in kept[1:]:
        if not names[index]:
            raise _refusal(file, line, f"Column {index + 1} has values but no name. Name it, or delete it.")
    columns = tuple(" ".join(names[index].split()) or UNNAMED for index in kept)
    for name, count in Counter(columns).items():
        if count > 1:
            raise _refusal(file, line, f"{count} columns are called {name}. Rename or delete all but one.")
    if len(kept) < len(names):
        rows = [(line, [row[index] for index in kept]) for line, row in rows]
    return columns, rows
