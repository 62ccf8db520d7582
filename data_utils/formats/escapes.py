"""Keep a spreadsheet from running a text of a CSV file as a formula, in a way that can be undone.

A text such as `=1+1` or `@shop` is written with a `'` in front. One that already looks so, such as `'=1+1`, gets a
further `'`, so that taking one off gives back every text as it was.
"""

import re

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER_OR_DASH = re.compile(r"[+-]?(\d+([.,]\d*)*|[.,]\d+)([eE][+-]?\d+)?%?|-")
_AMOUNT = re.compile(r"[+-] ?[$€£¥]?\d[\d.,\xa0\u202f ]*[%$€£¥]?")  # such as -1 234,50 €


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER_OR_DASH.fullmatch(text)


def _looks_escaped(text: str) -> bool:
    return text.startswith("'") and _is_formula(text.lstrip("'"))


def escape(text: str, formulas: bool = True) -> str:
    """Write a text so that `unescape` gives it back. Without `formulas`, those are left to run."""
    if _looks_escaped(text) or (formulas and _is_formula(text) and not _AMOUNT.fullmatch(text)):
        return f"'{text}"
    return text


def unescape(text: str) -> str:
    """Take off the `'` that `escape` has put in front of a text."""
    if _looks_escaped(text):
        return text[1:]
    return text
