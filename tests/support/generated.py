"""Pages of the docs that tests write. `make docs` brings them up to date."""

import os

from tests.support.server import ROOT


def assert_is_current(page, text):
    path = ROOT / "docs" / page
    if os.environ.get("WRITE_DOCS"):
        path.write_text(text)
    is_current = path.read_text() == text  # Kept apart, as pytest is slow to compare long texts.
    assert is_current, f"{path.relative_to(ROOT)} is out of date; run make docs"


def assert_end_is_current(page, heading, text):
    """For a page that is written by hand down to this heading."""
    written, _ = (ROOT / "docs" / page).read_text().split(heading)
    assert_is_current(page, written + heading + text)
