"""A run's curves as packed columns, which are read only when a curve is asked for."""

import contextlib
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from sweep.analysis.curves import outline_of
from sweep.model import Curve, CurveMissing, KnownScores, LazyCurves, Outline, digest
from sweep.storage import columns

if TYPE_CHECKING:
    from sweep.storage.curve_files import CurveFile

Columns = Mapping[str, bytes]  # by name
Fetch = Callable[[Collection[str]], Columns]  # gives those of the named columns that it has
Read = TypeVar("Read")

_FILE_NAME = re.compile(r"curves\.[0-9a-f]{16}\.zip")


class CurveEntry(NamedTuple):
    """What an outcome's JSON says of one curve."""

    outline: Outline
    columns: Sequence[str]  # the names of its steps, its values and, if it has them, its counts


def is_curve_file(name: str) -> bool:
    return _FILE_NAME.fullmatch(name) is not None


class StoredCurves(LazyCurves):
    """Looks for a column in `held`, then asks `fetch` for it, and last reads the curve file in `folder`."""

    __slots__ = ("_fetch", "_folder", "_held", "entries")

    def __init__(
        self,
        entries: Mapping[str, CurveEntry],
        scores: KnownScores,
        held: Columns,
        folder: Path | None = None,
        fetch: Fetch | None = None,
    ) -> None:
        self.entries, self.scores = entries, scores
        self._held, self._folder, self._fetch = held, folder, fetch

    @classmethod
    def of(cls, metrics: Mapping[str, Curve]) -> "StoredCurves":
        """The same curves, packed in memory unless they are stored already. Curves with equal steps share them."""
        if isinstance(metrics, StoredCurves):
            return metrics
        entries: dict[str, CurveEntry] = {}
        held: dict[str, bytes] = {}
        counted: dict[tuple[float, ...], tuple[str, bytes]] = {}
        for metric, curve in metrics.items():
            for numbers in {tuple(curve.steps), tuple(curve.counts)} - counted.keys():
                counted[numbers] = columns.pack(numbers, counting=True)
            packed = [counted[tuple(curve.steps)], columns.pack(curve.values)]
            packed += [counted[tuple(curve.counts)]] * bool(curve.counts)
            entries[metric] = CurveEntry(outline_of(curve), [name for name, _ in packed])
            held.update(packed)
        return cls(entries, {}, held)

    def __getitem__(self, metric: str) -> Curve:
        outline, names = self.entries[metric]
        found = self._gather(names, columns.unpack)
        if not all(name in found for name in names):
            raise CurveMissing(self._explain_missing(metric))
        steps, values, *counts = (found[name] for name in names)
        episodes = tuple(map(int, counts[0])) if counts else ()
        return Curve(steps, values, episodes, outline.start, outline.order, outline.summary)

    def __contains__(self, metric: object) -> bool:
        return metric in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"StoredCurves({list(self.entries)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """The columns travel too, since the receiver may see neither the folder nor the database."""
        return StoredCurves, (self.entries, self.scores, self.packed(self.column_names(self)), self._folder)

    def outline(self, metric: str) -> Outline:
        return self.entries[metric].outline

    def column_names(self, metrics: Iterable[str]) -> list[str]:
        return sorted({name for metric in metrics if metric in self for name in self.entries[metric].columns})

    def packed(self, names: Collection[str]) -> Columns:
        """Those of the named columns that can be found whole."""
        return self._gather(names, columns.checked)

    def file_in(self, folder: Path) -> "CurveFile":
        from sweep.storage.curve_files import CurveFile

        return CurveFile(folder / f"curves.{digest(self.column_names(self))[:16]}.zip")

    def _gather(self, names: Collection[str], read: Callable[[bytes], Read]) -> dict[str, Read]:
        found: dict[str, Read] = {}
        for fetch in (self._from_memory, self._fetch, self._from_file):
            if fetch and (missing := [name for name in names if name not in found]):
                for name, column in fetch(missing).items():
                    with contextlib.suppress(zlib.error, TypeError):  # a later place may have it whole
                        found[name] = read(column)
        return found

    def _from_memory(self, names: Collection[str]) -> Columns:
        return {name: self._held[name] for name in names if name in self._held}

    def _from_file(self, names: Collection[str]) -> Columns:
        return self.file_in(self._folder).read(names) if self._folder else {}

    def _explain_missing(self, metric: str) -> str:
        file = self.file_in(self._folder).path if self._folder else "the run's curve file"
        return (
            f"The curve of {metric!r} can't be read: the database has no copy of it, and {file} is missing or damaged. "
            "Put the run's folder back, bring it in with `sweep merge`, or train again with --rerun. "
            "If the run was trained again since these results were loaded, load them again."
        )
