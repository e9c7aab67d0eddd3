"""Each page's examples run in turn, and print what the text block after each one shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))]
DIVIDER = "\f"


def printed(examples, folder):
    """What each example prints, in one fresh process."""
    script = folder / "examples.py"
    script.write_text(f"print(end={DIVIDER!r})\n".join(examples), "utf-8")
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, encoding="utf-8", capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(DIVIDER)


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page, tmp_path):
    examples, shown = zip(*EXAMPLE.findall(page.read_text("utf-8")), strict=True)
    for found, expected in zip(printed(examples, tmp_path), shown, strict=True):
        assert lines(found) == lines(expected)
