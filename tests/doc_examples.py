"""Run the Python examples of the manual. Usage: FOLDER PAGE...

Each page runs in its own copy of FOLDER, which holds the files and models that the examples name.
"""

import contextlib
import json
import re
import shutil
import sys
from pathlib import Path

import pandas as pd


def python_blocks(page):
    """List the Python blocks of a Markdown page, or the code cells of a notebook."""
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def run_page(page, given):
    """Run a page's blocks in order, starting from the variables in `given`, and return all variables."""
    names = {"__name__": "__main__", **given}
    for number, block in enumerate(python_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)
    return names


def own_data():
    """Read the tables that the examples take for the reader's own."""
    pairs, reviews, tickets = (pd.read_csv(f"{name}.csv") for name in ("pairs", "reviews", "tickets"))
    return {
        "train": pairs[:40],
        "test": pairs[40:],
        "new_pairs": pairs[40:].drop(columns="label"),
        "reviews": reviews,
        "labelled": reviews,
        "all_texts": list(reviews["text"]),
        "tickets": tickets[:-2],
        "new_rows": tickets[-2:],
    }


if __name__ == "__main__":
    folder, *pages = map(Path, sys.argv[1:])
    for number, page in enumerate(pages):
        copy = shutil.copytree(folder, folder.with_name(f"page-{number}"), symlinks=True)
        with contextlib.chdir(copy):
            run_page(page, own_data())
