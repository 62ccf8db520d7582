"""Make tables with known duplicates, by copying records with the slips of people who type them in."""

import random
import string
from collections.abc import Callable, Sequence

import pandas as pd

Row = dict[str, str]

SHORT_FORMS = {"st.": "street", "ave.": "avenue", "blvd.": "boulevard", "rd.": "road", "w.": "west", "e.": "east"}
MAIL_DOMAINS = ("example.com", "example.org", "example.net")
SYLLABLES = ("nor", "vik", "tel", "ma", "ro", "zen", "lu", "dex", "so", "kar", "bri", "on")
COLOURS = ("Black", "White", "Silver", "Red", "Blue")
EDITIONS = ("Small", "Medium", "Large", "Refurbished", "Travel Edition", "for Kids")
TRADES = ("Industries", "Dental", "Law", "Bakery", "Holdings", "Consulting", "Motors", "Day Care", "Technologies")
LEGAL_FORMS = ("", "", "Inc.", "Ltd", "LLC", "Company", "Group")
FEATURES = (
    *("Wireless", "Portable", "Compact", "Digital", "Heavy Duty", "Energy Saving", "with Remote", "Rechargeable"),
    *("Pro Series", "Slim", "Stainless Steel", "with Carry Case", "Waterproof", "Quiet", "High Speed", "Foldable"),
)
# What shops call a product, and the unit of its size.
PRODUCTS = {
    "Flash Drive,USB Stick,Memory Stick": "GB",
    "Monitor,Computer Screen,LCD Display": " inch",
    "Speaker,Loudspeaker,Speaker System": "W",
    "Kettle,Water Boiler,Electric Kettle": " oz",
    "Drill,Drill Driver,Power Drill": "V",
    "Extension Cord,Power Cable,Extension Lead": " ft",
    "Camera,Camera Kit,Zoom Camera": "MP",
    "Network Switch,Ethernet Switch,Switch": "-Port",
}


def _mistyped(text: str, draws: random.Random) -> str:
    place = draws.randrange(len(text))
    other = draws.choice("0123456789" if text[place].isdigit() else "aeinorst")
    swapped = text[place : place + 2][::-1] + text[place + 2 :]
    return text[:place] + draws.choice([text[place + 1 :], other + text[place + 1 :], other + text[place:], swapped])


def _reworded(text: str, draws: random.Random) -> str:
    words = [SHORT_FORMS.get(word, word) for word in text.split()]
    place = draws.randrange(len(words))
    if len(words) > 1 and words[place].isalpha():
        words[place] = draws.choice(["", f"{words[place][0]}.", f"{words[place][:4]}."])
    return " ".join(filter(None, words))


def _copied(row: Row, others: Sequence[Row], noise: float, draws: random.Random) -> Row:
    """Copy a row. Each cell may be mistyped, shortened or, but for the first, left out or out of date."""
    copy = {}
    for place, (name, cell) in enumerate(row.items()):
        for slip in (_mistyped, _reworded):
            if cell.strip() and draws.random() < noise:
                cell = slip(cell, draws)
        if place and draws.random() < noise:
            cell = draws.choice(["", "", draws.choice(others)[name]])
        copy[name] = cell
    return copy


def with_copies(rows: Sequence[Row], size: Callable[[], int], noise: float, draws: random.Random) -> pd.DataFrame:
    """Give each row a `cluster` of `size()` copies."""
    copies = []
    for cluster, row in enumerate(rows):
        copies += [_copied(row, rows, noise, draws) | {"cluster": str(cluster)} for _ in range(size())]
    draws.shuffle(copies)
    return pd.DataFrame(copies)


def people(names: Sequence[str], places: pd.DataFrame, count: int, draws: random.Random) -> list[Row]:
    """Mix the parts of names and addresses into new people. Some live together, and share a surname and a phone."""
    given, family = ([name.split()[side] for name in names if " " in name] for side in (0, -1))
    rows: list[Row] = []
    while len(rows) < count:
        surname, place = draws.choice(family), places.iloc[draws.randrange(len(places))]
        address = f"{draws.randint(1, 900)} {place['addr'].partition(' ')[2]}"
        phone = f"{draws.randint(200, 220)}-555-{draws.randrange(10_000):04}"
        for first in draws.sample(given, draws.choice([1, 1, 1, 1, 2, 3])):
            born = f"{draws.randint(1940, 2005)}-{draws.randint(1, 12):02}-{draws.randint(1, 28):02}"
            mail = f"{first[0]}{surname}{draws.randrange(100)}@{draws.choice(MAIL_DOMAINS)}".lower()
            home = {"address": address, "city": place["city"], "phone": phone}
            rows.append({"name": f"{first} {surname}", **home, "born": born, "mail": mail})
    return rows


def _model_code(draws: random.Random) -> str:
    letters = "".join(draws.choices(string.ascii_uppercase, k=draws.randint(1, 4)))
    return f"{letters}-{draws.randint(10, 9999)}{draws.choice(['', '', 'A', 'X', 'HD'])}"


def _listing(product: Row, draws: random.Random) -> Row:
    """Describe a product as one shop might: with some of its features, and its model in one spelling or none."""
    model = product["model"].replace("-", draws.choice(["-", "", "", " "])) + draws.choice([""] * 6 + ["/US"])
    features = [feature for feature in product["features"].split(",") if draws.random() < 0.6]
    draws.shuffle(features)
    words = [product["brand"], *features, draws.choice(product["names"].split(","))]
    if draws.random() < 0.8:
        words.insert(draws.choice([1, len(words)]), model)
    if draws.random() < 0.15:
        words.append(f"- {draws.randrange(10**6, 10**7)}")  # the shop's own number
    price = f"{float(product['price']) * draws.lognormvariate(0, 0.15):.2f}" if draws.random() < 0.7 else ""
    return {"title": " ".join(words), "price": price, "cluster": product["model"]}


def catalogue(families: int, draws: random.Random) -> pd.DataFrame:
    """List products once or twice. Those of one family have similar models, and differ in a size or a colour."""
    brands = ["".join(draws.choices(SYLLABLES, k=3)).title() for _ in range(25)]
    rows = []
    for _ in range(families):
        names, unit = draws.choice(list(PRODUCTS.items()))
        model, price, shared = _model_code(draws), draws.lognormvariate(4, 1), draws.sample(FEATURES, 3)
        family = {"brand": draws.choice(brands), "names": names}
        for member in range(draws.choice([1, 1, 2, 3])):
            features = [*shared, f"{draws.choice([2, 4, 8, 12, 16, 24, 32, 50])}{unit}", draws.choice(COLOURS)]
            own = model.replace("-", f"-{member + 1}") if draws.random() < 0.7 else _model_code(draws)
            product = family | {"model": own, "features": ",".join(features), "price": str(price * (1 + member / 4))}
            rows += [_listing(product, draws) for _ in range(draws.choice([1, 2, 2]))]
    draws.shuffle(rows)
    return pd.DataFrame(rows)


def firms(names: Sequence[str], places: pd.DataFrame, count: int, draws: random.Random) -> list[Row]:
    """Make up firms. Some have several branches, and some share a building and its phone."""
    family = [name.split()[-1] for name in names if " " in name]
    streets = [address.partition(" ")[2] for address in places["addr"][:80]]

    def name() -> str:
        return " ".join(
            [*draws.sample(family, draws.choice([1, 1, 2])), draws.choice(TRADES), draws.choice(LEGAL_FORMS)]
        ).strip()

    def site() -> Row:
        street = f"{draws.randint(1, 900)} {draws.choice(streets)}"
        return {
            "address": street,
            "city": draws.choice(list(places["city"][:10])),
            "phone": f"555-{draws.randrange(10_000):04}",
        }

    rows: list[Row] = []
    while len(rows) < count:
        first = {"name": name(), **site()}
        kin = [
            draws.choice([first | site(), first | {"name": name()}]) for _ in range(draws.choice([0, 0, 0, 1, 2, 6]))
        ]
        rows += [first, *kin]
    return rows


def variants(families: int, draws: random.Random) -> list[Row]:
    """List goods without codes, in several colours and editions, each of which is another product."""
    rows = []
    for _ in range(families):
        brand = "".join(draws.choices(SYLLABLES, k=3)).title()
        title = " ".join([brand, *draws.sample(FEATURES, 2), draws.choice(draws.choice(list(PRODUCTS)).split(","))])
        price = f"{draws.lognormvariate(3, 1):.2f}"
        for colour in draws.sample(COLOURS, draws.choice([1, 1, 2, 4])):
            for edition in draws.sample(EDITIONS, draws.choice([1, 1, 3])):
                rows.append({"title": f"{title} {colour} {edition}", "price": price})
    return rows
