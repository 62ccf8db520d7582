"""Fill the tables of docs/results.md from recipes/*/results/.

Each table stands below a line `<!-- NAME -->`, and is made by the function of that name in recipes/tables/.
"""

import re

from recipes.tables import crobi, fewshot, mining, relatedness, serving, speed, weighted
from recipes.tables.files import RECIPES

PAGE = RECIPES.parent / "docs" / "results.md"
MODULES = (crobi, fewshot, mining, relatedness, serving, speed, weighted)


def _table(marker: re.Match[str]) -> str:
    name = marker[1]
    (make,) = [getattr(module, name) for module in MODULES if hasattr(module, name)]
    header, *rows = make()
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"<!-- {name} -->\n" + "".join(lines)


def filled(page: str) -> str:
    """Replace each marked table of the page with its present figures."""
    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", _table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")
