"""Choose the columns of a table of records, such as customers or products, which need not have any prose."""

from functools import cache

import regex

from data_utils.columns import Columns, find_columns, first_column
from data_utils.formats.tables import Table
from data_utils.text_columns import USUAL_NAMES, unread_columns

# What says which thing a record is, the most telling first. A date of entry or a source does not.
NAMING = "title|name|product|company|organi[sz]ation|surname|firstname|lastname|vorname|nachname|firma|姓名|名称|标题"
DESCRIBING = (
    "brand|manufacturer|maker|model|modelno|sku|ean|upc|gtin|isbn|doi|authors?|venue|journal|year|pages|price|"
    "colou?r|size|flavou?r|variant|edition|platform|house|hausnummer|hausnr|marke|hersteller|farbe|"
    "artist|album|addr|address|street|city|town|suburb|state|zip|zipcode|postcode|postal|phone|telephone|tel|mobile|"
    "email|mail|birth|birthdate|birthday|born|dob|adresse|stra(?:ß|ss)e|plz|ort|telefon|地址|电话|品牌|型号|价格"
)
# A rare value in one of these is a record's own: relatives and variants do not share it, as they do a phone.
OWN = (
    "birth|birthdate|birthday|born|dob|geburtsdatum|geburtstag|naissance|nacimiento|出生日期|生日|ssn|passport|"
    "sku|ean|upc|gtin|isbn|doi|mpn|model|modelno|型号"
)
POSTCODE = "zip|zipcode|postcode|postal|post|plz|邮编"
STREET = "addr|address|street|adresse|stra(?:ß|ss)e|地址"
PHONE = "phone|telephone|tel|mobile|telefon|电话"
AUTHORS = "authors?"
NUMBERED = "house|street|building|flat|apartment|hausnummer|hausnr|size"  # whose numbers are no amounts
_WORD = regex.compile(r"\p{Lu}?\p{Ll}+|\p{L}+")
NOT_ITS_OWN = {"id", "by", "file", "source", "user", "owner", "created", "updated"}


@cache
def is_named_like(column: str, names: str) -> bool:
    """True if a column has one of some words in its name, as `Site name` and `homePhone` do."""
    words = [word.casefold() for word in _WORD.findall(column)]
    return NOT_ITS_OWN.isdisjoint(words) and any(regex.fullmatch(names, word) for word in words)


def _named_like(table: Table, names: str) -> list[str]:
    return [column for column in table.columns if is_named_like(column, names)]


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
