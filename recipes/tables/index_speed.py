"""The table of an index's speed, for the page on speed."""

from recipes.tables.files import RECIPES, Table, stored

RESULT = "index-speed-100000"
TITLES = {"this checkout": "pairlab", "release": "0.1.0"}
# Each figure's title, the factor for its unit, and its digits.
ROWS = {
    "open": ("opening, seconds", 1, 2),
    "first_query": ("the first query, seconds", 1, 2),
    "warm_query": ("a warm query, ms", 1000, 0),
    "add": ("adding a record, ms", 1000, 0),
    "query_after_add": ("the query right after that, ms", 1000, 0),
    "warm_batch": ("a warm query of 100 rows, ms", 1000, 0),
    "build": ("building, seconds", 1, 0),
    "megabytes": ("the file, MB", 1, 0),
}


def index_speed() -> Table:
    if not (RECIPES / "serve/results" / f"{RESULT}.json").exists():
        return [["not measured"]]
    result = stored("serve", RESULT)
    table = [[f"{result['records']:,} records, on {result['hardware']}", *map(TITLES.__getitem__, result["checkouts"])]]
    for name, (title, factor, digits) in ROWS.items():
        table.append([title, *(f"{factor * figures[name]:,.{digits}f}" for figures in result["checkouts"].values())])
    return table
