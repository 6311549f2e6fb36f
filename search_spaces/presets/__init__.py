"""The sweep files that ship with the package. Each one's first line is a comment that says what it is."""

from pathlib import Path


def presets() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in Path(__file__).resolve().parent.glob("*.yaml")))


def description(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("#").strip()
