"""Choose the columns of a table of records, such as customers or products, which need not have any prose."""

import regex

from data_utils.columns import Columns, find_columns, first_column
from data_utils.formats.tables import Table
from data_utils.text_columns import USUAL_NAMES, unread_columns

# What says which thing a record is, the most telling first. A date of entry or a source does not.
NAMING = "title|name|product|company|organi[sz]ation|surname|firstname|lastname|vorname|nachname|firma|姓名|名称|标题"
DESCRIBING = (
    "brand|manufacturer|maker|model|modelno|sku|ean|upc|gtin|isbn|doi|authors?|venue|journal|year|pages|price|"
    "artist|album|addr|address|street|city|town|suburb|state|zip|zipcode|postcode|postal|phone|telephone|tel|mobile|"
    "email|mail|birth|birthdate|birthday|born|dob|adresse|stra(?:ß|ss)e|plz|ort|telefon|地址|电话|品牌|型号|价格"
)
_WORD = regex.compile(r"\p{Lu}?\p{Ll}+|\p{L}+")
NOT_ITS_OWN = {"id", "by", "file", "source", "user", "owner", "created", "updated"}


def _named_like(table: Table, names: str) -> list[str]:
    """List the columns that have one of some words in their name, as `Site name` and `homePhone` do."""
    found = []
    for column in table.columns:
        words = [word.casefold() for word in _WORD.findall(column)]
        if NOT_ITS_OWN.isdisjoint(words) and any(regex.fullmatch(names, word) for word in words):
            found.append(column)
    return found


def record_columns(table: Table) -> list[str] | None:
    """List the columns that name and describe records, with any prose. Returns None for a table of texts.

    Beside a ticket or a review, a name and an address are the sender's, and two senders can say the same.
    """
    if first_column(table, [name for name in USUAL_NAMES if name not in ("title", "description", "abstract")]):
        return None
    naming, describing = _named_like(table, NAMING), _named_like(table, DESCRIBING)
    named = list(dict.fromkeys([*find_columns(table, ["title"]), *naming, *describing]))
    if not naming or len(named) < 2:
        return None
    return named + unread_columns(table, Columns(named))
