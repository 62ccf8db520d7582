"""The kinds of fields, and the spellings of values that count as one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.duplicates import fields
from pairlab.duplicates.cleaning import plain_words, readable
from pairlab.duplicates.numbers import find_codes, find_numbers
from pairlab.duplicates.records import Record
from pairlab.duplicates.terms import find_terms


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("prose", ["I cannot log in to the site", "where is my parcel", "The printer jams"]),
        ("prose", ["Enable notifications", "Disable notifications", "Printer broken"]),
        ("prose", ["DIE LIEFERUNG IST NOCH NICHT DA", "ICH KANN MICH NICHT ANMELDEN"]),
        ("prose", ["如何在应用里打开消息通知？", "我的订单付款被银行拒绝了"]),
        ("name", ["Harbour Area Family Center", "Acorn House Eastfield", "Bank of the North"]),
        ("name", ["a. example and b. sample", "c. placeholder and d. dummy", "e. mock"]),
        ("name", ["40 S Marsh St", "75 N. Quay Avenue", "85 W. Mill"]),
        ("name", ["ANN EXAMPLE", "BO SAMPLETON", "HARBOUR FAMILY CENTER"]),
        ("prose", ["Printer keeps jamming", "KEYS LOST YESTERDAY", "SCREEN STAYS BLACK"]),
        ("name", ["王小明", "李华", "张伟", "陈静"]),
        ("name", ["", "n/a"]),
        ("identifier", ["212/555-0143", "+1 (212) 555 0188", "", "5550101"]),
        ("identifier", ["KX4471", "NV-FD8-GRN", "WC2"]),
        ("identifier", ["ann@example.com", "bo@example.org"]),
        ("identifier", ["10115", "80331.0", "50667"]),
        ("amount", ["29.99", "$1,299.00", "12,50 €", "N/A", "7"]),
        ("amount", ["3", "12", "140"]),
        ("date", ["2024-03-05", "5 March 2024", "03/04/2024", "2024年3月5日"]),
        ("date", ["1994.", "(1995),", "2001.0"]),
        ("date", ["19560409", "20011231", "19881102"]),
    ],
)
def test_a_column_s_kind_is_found_from_its_values(kind, cells):
    assert fields.kind_of(cells) == kind


def test_the_title_is_the_first_text_and_short_ones_are_joined():
    rows = [("KX4471", "Ann", "Example", "40 Marsh Street"), ("WC2", "Bo", "Sampleton", "75 Quay Avenue")]
    records = [Record("", row) for row in rows]
    found = fields.find_fields(["key", "given", "family", "street"], records)
    assert [field.name for field in found] == ["given + family", "key", "given", "family", "street"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("A. Ex&#228;mple &amp; Sons", "a example & sons"),
        ("Uptake of CO<sub>2</sub> by <i>Sphagnum</i>", "UPTAKE OF CO₂ BY SPHAGNUM"),
        ("GrÃ©gory’s", "Gregorys"),
        ("one<br>two", "one two"),
        ("KX-TG93, 1,000", "kxtg93 1000"),
    ],
)
def test_texts_that_have_the_same_words(first, second):
    assert plain_words(readable(first)) == plain_words(readable(second))


def test_what_only_looks_like_markup_stays():
    assert readable("List<String> if a<b and <me@example.com>") == "List<String> if a<b and <me@example.com>"


def missing_numbers(first, second):
    ours, theirs = find_numbers(first), find_numbers(second)
    assert ours.each
    assert theirs.each
    return ours.missing_in(theirs.spellings), theirs.missing_in(ours.spellings)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("500GB", "500 GB"),
        ("1 TB drive", "1000GB drive"),
        ("0.5 l", "500ml"),
        ("1 lb", "16 oz"),
        ("version 3.0", "version 3"),
        ("29.90", "29,9"),
        ("10,000 recipes", "10 000 recipes"),
        ("Phase II", "phase 2"),
        ("part two", "Part II"),
        ("the first book", "the 1st book"),
        ("due 5 March 2024", "due 2024-03-05"),
        ("订单１２３号第十二章", "订单123号第12章"),
        ("طلب ١٢٣", "طلب 123"),
        ("minus 5 degrees", "−5 degrees"),
        ("pages 10-20", "pages 10 -20"),
        ("Covid-19", "Covid - 19"),
    ],
)
def test_numbers_that_are_the_same(first, second):
    assert missing_numbers(first, second) == (0, 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Phase II trial", "phase III trial"),
        ("Part I: Design", "Part II: Results"),
        ("Part A", "Part B"),
        ("part one", "part two"),
        ("version 1.10.2", "version 1.1.2"),
        ("Python 3.10", "Python 3.1"),
        ("1,000", "1.5"),
        ("1001 g", "1002 g"),
        ("Report March 2024", "Report April 2024"),
        ("第一章", "第二章"),
        ("The balance is -50", "The balance is 50"),
        ("A balance of -$50", "A balance of $50"),
        ("Store at −18 °C", "Store at 18 °C"),
        ("Learn C++ fast", "Learn C# fast"),
        ("Blood of type AB+ needed", "Blood of type AB- needed"),
    ],
)
def test_numbers_that_differ(first, second):
    assert missing_numbers(first, second) == (1, 1)


def test_words_are_no_numbers_and_measures_no_codes():
    assert not find_numbers("How do I give a vivid mix of what I may do?").each
    assert find_codes(plain_words("KX-TG93 500GB 2024 8465677 1920x1080")) == ("kxtg93", "8465677")


@pytest.mark.parametrize(
    ("first", "second", "agreement"),
    [
        ("2024-03-05", "5 March 2024", 1),
        ("05.03.2024", "2024-03-05T10:00:00Z", 1),
        ("03/05/2024", "Mar 5, 2024", 1),
        ("March 2024", "20240305", 1),
        ("2024", "2024-03-05", 1),
        ("2024-04-07", "2024-07-04", 0.25),
        ("1994", "1995", 0),
        ("soon", "1995", np.nan),
    ],
)
def test_dates(first, second, agreement):
    found = fields.date_agreement(fields.read_date(first), fields.read_date(second))
    assert found == pytest.approx(agreement, nan_ok=True)


@pytest.mark.parametrize(
    ("first", "second", "agreement"),
    [("+49 30 5550143", "030/555 01 43", 1), ("01067", "1067.0", 1), ("5550143", "5550134", 0.5), ("KX44", "BT90", 0)],
)
def test_identifiers(first, second, agreement):
    assert fields.identifier_agreement(fields.read_identifier(first), fields.read_identifier(second)) == agreement


def test_amounts():
    amounts = [fields.read_amount(cell) for cell in ("1299", "$1,299.00", "1.299,00 €", "-$5.50", "0.125", "0.0", "")]
    assert amounts == pytest.approx([1299, 1299, 1299, -5.5, 0.125, np.nan, np.nan], nan_ok=True)


@given(st.lists(st.text() | st.text("0123456789.,-/ ²½٣一第十ivx&#;<>$"), max_size=4))
def test_any_cells_can_be_read_and_their_terms_do_not_depend_on_each_other(cells):
    fields.kind_of(cells)
    for cell in map(readable, cells):
        for read in (find_numbers, fields.read_date, fields.read_amount, fields.read_identifier):
            read(cell)
    words = [plain_words(readable(cell)) for cell in cells]
    together = find_terms(words)
    for row, text in enumerate(words):
        assert list(together[[row]].indices) == list(find_terms([text]).indices)
