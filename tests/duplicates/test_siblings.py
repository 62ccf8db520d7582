"""Records that are alike but for a brand, a variant, a relative's name or a house number stay apart by default."""

import random
import string

import pandas as pd
import pytest

import pairlab
from pairlab import Index
from pairlab.duplicates.page_marks import marked_words
from tests.helpers import command, table

GOODS = ["Oak Bird Table", "Steel Watering Can"]
SHIRT = "Norvik Classic Cotton T-Shirt"
CABLE = "Braided USB-C Fast Charging Cable 2m"
HOMES = {
    "address": ["12 Oak Street", "12 Oak Street", "4 Elm Road", "9 Sunset Blvd"],
    "city": ["Boston", "Boston", "Denver", "Miami"],
    "zip": ["02110", "02110", "80014", "33101"],
    "phone": ["617 555 0101", "617 555 0101", "303 555 0144", "305 555 0199"],
}
STRANGERS = ["Robert Jones", "Carlos García"]
BODY = "The app closes right after the splash screen."


def groups(rows, flags, **more):
    found = pairlab.mine(rows, **flags, **more)
    return [list(own) for own in found.groupby("group").groups.values()]


@pytest.mark.parametrize(
    "titles",
    [
        ["Evian Mineral Water 6x1L Still", "Evian Mineral Water 6x1L Sparkling"],
        ["Valeo Wiper Blade Front", "Valeo Wiper Blade Rear"],
        ["Norvik Pyjama Cotton Top", "Norvik Pyjama Cotton Bottom"],
    ],
)
def test_a_common_english_word_makes_a_variant_too(titles, flags):
    assert groups(pd.DataFrame({"title": titles + GOODS}), flags) == []


def words(count, seed):
    draws = random.Random(seed)
    return ["".join(draws.choices(string.ascii_lowercase, k=8)).title() for _ in range(count)]


@pytest.mark.parametrize(
    ("column", "values", "same"),
    [
        ("brand", ["Anker", "Belkin", "Brightwood", "Ferro"], False),
        ("brand", ["Anker", "Anker Innovations", "Brightwood", "Ferro"], True),
        ("brand", ["HP", "Hewlett Packard", "Brightwood", "Ferro"], True),
        ("brand", ["Anker", "", "Brightwood", "Ferro"], True),
        ("colour", ["Blue", "Navy Blue", "Brown", "Green"], False),
        ("size", ["42", "43", "1", "2"], False),
    ],
)
def test_one_title_under_two_labels_is_two_products(by_words, column, values, same):
    rows = pd.DataFrame({"title": [CABLE, CABLE, *GOODS], column: values, "price": ["12.00", "12.50", "30", "8"]})
    assert groups(rows, by_words) == [[0, 1]] * same
    assert pairlab.mine(rows.iloc[[0, 2]], against_file=rows.iloc[[1, 3]], **by_words)["match_id"].count() == same


def test_a_product_s_own_number_outweighs_its_brand(by_words):
    rows = {"title": [CABLE, CABLE, *GOODS], "brand": ["Anker", "Fantasia", "Brightwood", "Ferro"]}
    assert groups(rows | {"sku": ["A8856-01", "A8856-01", "BW-220", "F-9931"]}, by_words) == [[0, 1]]


@pytest.mark.parametrize(("column", "count"), [("shop", 20), ("brand", 0)])
def test_a_file_shows_that_its_duplicates_come_from_two_shops_but_not_from_two_brands(by_words, column, count):
    titles = [" ".join(words(4, seed)) for seed in range(20)]
    rows = {"title": titles * 2, column: ["Anker"] * 20 + ["Belkin"] * 20}
    assert len(groups(rows, by_words, text_columns=list(rows))) == count


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (
            "Norvik Alkaline AA Batteries Long Lasting 4 Pack",
            "Norvik Alkaline AAA Batteries Long Lasting 4 Pack",
            False,
        ),
        (f"{SHIRT} Blue", f"{SHIRT} Navy Blue", False),
        (f"{SHIRT} Blue XL", f"{SHIRT} Blue XXL", False),
        (f"{SHIRT} Blue", f"{SHIRT}, Blue (New)", True),
        (f"{SHIRT} Grey", f"{SHIRT} Gray", True),
    ],
)
def test_one_word_makes_a_variant_in_one_table_and_in_two(by_words, first, second, same):
    brands = ["Norvik", "Norvik", "Brightwood", "Ferro"]
    rows = pd.DataFrame({"title": [first, second, *GOODS], "brand": brands, "price": ["12", "12", "30", "8"]})
    assert groups(rows, by_words) == [[0, 1]] * same
    assert pairlab.mine(rows.iloc[[0, 2]], against_file=rows.iloc[[1, 3]], **by_words)["match_id"].count() == same


def test_a_catalogue_shows_where_an_added_word_makes_a_variant(by_words, tmp_path):
    titles = [f"Norvik Whey Protein Powder {flavour} 1kg" for flavour in ("Vanilla", "French Vanilla", "Banana")]
    assert groups({"title": [*titles[:2], *GOODS]}, by_words) == [[0, 1]]
    assert groups({"title": [*titles, *GOODS]}, by_words) == []
    index = Index.build({"title": [*titles[::2], *GOODS]}, tmp_path, **by_words)
    assert list(index.query([{"title": titles[1]}], top_k=1)["decided_by"]) == ["siblings"]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("John Smith", "John Smith Jr.", False),
        ("John Smith", "John Smith III", False),
        ("John A. Smith", "Mary A. Smith", False),
        ("Mary Smith", "John Smith Jr.", False),
        ("Mary Novak", "John Smith", False),
        ("John Smith", "Jon Smith", True),
        ("John Smith", "John A. Smith", True),
        ("John Smith Jr", "John Smith, Junior", True),
    ],
)
def test_a_home_does_not_make_one_person_of_two_however_many_fields_it_fills(by_words, first, second, same):
    assert groups({"name": [first, second, *STRANGERS], **HOMES}, by_words) == [[0, 1]] * same


@pytest.mark.parametrize(
    ("column", "dates", "same"),
    [
        ("born", ["1970-03-05", "5 March 1970", "1981-12-01", "1945-05-15"], True),
        ("born", ["1970", "1970", "1981", "1945"], False),
        ("joined", ["2020-03-05", "2020-03-05", "2021-12-01", "2023-05-15"], False),
    ],
)
def test_a_birth_date_outweighs_another_given_name(by_words, column, dates, same):
    rows = {"name": ["Peggy Smith", "Margaret Smith", *STRANGERS], **HOMES, column: dates}
    assert groups(rows, by_words, text_columns=list(rows)) == [[0, 1]] * same


def couples(count, with_one_date):
    """Put two given names at each address. The first few have one birth date."""
    rows = []
    for home, (one, other, surname, street) in enumerate(words(4, seed) for seed in range(count)):
        years = 1920 + home, 1920 + home + 3 * (home >= with_one_date)
        for name, year in zip((one, other), years, strict=True):
            born = f"{year}-{home % 12 + 1:02}-{home % 28 + 1:02}"
            rows.append({"name": f"{name} {surname}", "address": f"{home + 1} {street} Road", "born": born})
    return rows


def test_in_a_file_of_families_one_birth_date_is_that_of_twins(by_words):
    assert groups(couples(6, with_one_date=1), by_words) == []
    assert len(groups(couples(6, with_one_date=5), by_words)) == 5


def test_a_file_shows_that_its_other_given_names_are_mistakes(by_words):
    rows = couples(30, with_one_date=30)
    rows[0]["born"] = ""
    assert [0, 1] not in groups(rows, by_words)
    typed_twice = [row | {"name": f"{row['name']}e"} for row in rows[2::2]]
    assert [0, 1] in groups(rows + typed_twice, by_words)


@pytest.mark.parametrize(
    ("where", "same"),
    [
        ({"street": ["12 High Street", "148 High St", "3 Dock Road", "9 Quay Lane"]}, False),
        ({"street": ["High Street"] * 2 + ["Dock Road", "Quay Lane"], "house_no": ["12", "14", "3", "9"]}, False),
        ({"street": ["12 High Street", "12 High St", "3 Dock Road", "9 Quay Lane"]}, True),
        ({"street": ["12 High Street", "21 High St", "3 Dock Road", "9 Quay Lane"], "phone": HOMES["phone"]}, True),
    ],
)
def test_branches_in_one_street_stay_apart(by_words, where, same):
    names = ["Corner Coffee", "Corner Coffee", "Harbour Books", "Quay Dental"]
    assert groups({"name": names, "city": HOMES["city"], "zip": HOMES["zip"], **where}, by_words) == [[0, 1]] * same


@pytest.mark.parametrize(
    ("titles", "bodies", "same"),
    [
        (["The app crashes on startup on Android", "The app crashes on startup on iOS"], [BODY, ""], False),
        (["Android app crashes at launch", "iOS app crashes at launch"], [BODY, ""], False),
        (["the app crashes on startup on android", "the app crashes on startup on ios"], [BODY, BODY], False),
        (["The app crashes on startup"] * 2, [f"{BODY} I am on Android.", f"{BODY} I am on iOS."], False),
        (["The app crashes on startup"] * 2, [f"{BODY} Thanks, Bob", f"{BODY} Thanks, Ann"], True),
        (["The app crashes on startup"] * 2, ["点击导出按钮没有反应", "点击删除按钮没有反应"], False),
        (["Tunesmith music editor 7.2 upgrade", "Tunesmith music editor 7.2"], [BODY, ""], False),
        (["The app crashes on startup on Android", "The app crashes on startup"], [BODY, BODY], True),
    ],
)
def test_tickets_about_two_named_things_stay_apart(by_words, titles, bodies, same):
    rows = {
        "title": [*titles, "The export to a file is empty", "Please add a dark theme"],
        "body": [*bodies, "The file has only the headers.", "My eyes hurt at night."],
    }
    _, pairs = pairlab.mine(rows, top_k=1, return_pairs=True, **by_words)
    assert list(pairs.loc[0, ["row_2", "duplicate"]]) == [2, same]


def test_siblings_are_asked_about_and_strangers_are_not_and_verdicts_teach(by_words, tmp_path):
    titles = [" ".join(words(4, seed)) for seed in range(20)]
    rows = pd.DataFrame(
        {"title": [*titles, *titles, *GOODS], "brand": ["Anker"] * 20 + ["Belkin"] * 20 + ["Ferro", ""]}
    )
    rows.to_csv(tmp_path / "in.csv", index=False)
    command("mine", input_file=tmp_path / "in.csv", output_file=tmp_path / "out.csv", **by_words)
    asked = table(tmp_path / "out_review.csv")
    assert [int(row["id_2"]) - int(row["id_1"]) for row in asked] == [20] * 20
    assert {row["decided_by"] for row in table(tmp_path / "out_pairs.csv")} == {"siblings"}
    assert len(groups(rows, by_words, verdicts_file=[row | {"verdict": "yes"} for row in asked[:15]])) == 20


@pytest.mark.parametrize(
    ("kind", "texts", "marked"),
    [
        ("amount", ["1299", "1.299,00 €", ""], []),
        ("amount", ["1299", "1199"], ["1299", "1199"]),
        ("date", ["2024-03-05", "5 March 2024"], []),
        ("identifier", ["+49 30 5550143", "030/555 01 43", "N/A"], []),
        ("name", ["Café SSD 1 TB black", "Cafe SSD 1000GB white"], ["black", "white"]),
        ("name", ["Phone 128GB", "Phone 256 GB"], ["128GB", "256"]),
        ("prose", ["<p>Part III is late</p>", "Part three is lost"], ["late", "lost"]),
    ],
)
def test_the_page_marks_no_value_that_counts_as_equal(kind, texts, marked):
    assert [piece.text for pieces in marked_words(texts, kind, 400) for piece in pieces if piece.marked] == marked
