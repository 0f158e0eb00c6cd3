"""Writes figures into the manual, between markers such as `<!-- make chaos: sagas -->`."""

import os
import platform
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
CORES = f"{os.cpu_count()} {platform.machine()} cores"


def replace_figures(page: Path, target: str, section: str, figures: str) -> None:
    """Replace what the make target `target` last wrote in `section` of `page`."""
    text, begin = page.read_text(), f"<!-- make {target}: {section} -->"
    start = text.index(begin)
    end = text.index(f"<!-- make {target}: end -->", start)
    page.write_text(f"{text[:start]}{begin}\n{figures}\n{text[end:]}")
