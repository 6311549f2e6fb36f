"""The file that holds a run's long curves."""

import contextlib
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sweep.files import replacing

_UNREADABLE_FILE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class CurveFile:
    """The file in a run's folder that holds all its columns.

    Its name is a digest of them. So a new file never replaces the one that the current outcome file refers to.
    """

    path: Path

    def write(self, found: Mapping[str, bytes]) -> None:
        with replacing(self.path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, column in found.items():
                archive.writestr(zipfile.ZipInfo(name), column)

    def read(self, names: Collection[str]) -> dict[str, bytes]:
        """Returns those of the columns that are undamaged.

        It allows for a rerun's folder having been renamed meanwhile.
        """
        folder, found = self.path.parent, {}
        path = self.path if self.path.exists() else folder.with_suffix("") / self.path.name
        with contextlib.suppress(*_UNREADABLE_FILE), zipfile.ZipFile(path) as archive:
            for name in names:
                with contextlib.suppress(KeyError, *_UNREADABLE_FILE):
                    found[name] = archive.read(name)
        return found

    def sizes(self) -> dict[str, int]:
        """The bytes of each column that it has."""
        with contextlib.suppress(*_UNREADABLE_FILE), zipfile.ZipFile(self.path) as archive:
            return {member.filename: member.file_size for member in archive.infolist()}
        return {}
