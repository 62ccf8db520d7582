"""Fill the tables of docs/results.md and docs/results/ from recipes/*/results/, and draw the README's picture.

Each table stands below a line `<!-- NAME -->`. The function of that name makes it, in the module of recipes/tables/
that is named like the page.
"""

import importlib
import re
from pathlib import Path

from recipes import results_picture
from recipes.tables.files import DOCS

PAGES = [DOCS / "results.md", *sorted(DOCS.glob("results/*.md"))]
MARKED_TABLE = re.compile(r"<!-- (\w+) -->\n(?:\|.*\n)*")


def filled(page: Path) -> str:
    """Return the page with the present figures in each marked table. A table without rows is left out."""
    tables = importlib.import_module(f"recipes.tables.{page.stem}")

    def table(marker: re.Match[str]) -> str:
        header, *rows = getattr(tables, marker[1])()
        lines = [header, ["---"] * len(header), *rows] if rows else []
        return f"<!-- {marker[1]} -->\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    return MARKED_TABLE.sub(table, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), "utf-8")
    results_picture.draw(results_picture.PICTURE)
