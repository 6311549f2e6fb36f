"""The browser in which the page's benchmarks open it."""

from playwright.sync_api import Browser, Playwright

FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


def launch(playwright: Playwright, executable: str | None) -> Browser:
    return playwright.chromium.launch(executable_path=executable, args=FLAGS)
