"""Find and change elements in the XML of a workbook, and leave every other byte as it is.

A parser would rename the prefixes of namespaces, which Excel refers to by name, and a large sheet would not fit in
memory as a tree. The XML is held as Latin-1, one character for each byte, and what is added to it is ASCII.
"""

import html
import re
from functools import cache

Element = re.Match[str]  # with the groups `prefix`, `attributes` and `content`; the last is None in `<a/>`

BYTES_AS_TEXT = "latin-1"

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ATTRIBUTES = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*+"""
_START_AND_REST = re.compile(rf"(<[\w:]+{_ATTRIBUTES})(.*)", re.DOTALL)


@cache
def elements(name: str) -> re.Pattern[str]:
    """Return the pattern of an element that does not nest, under any prefix."""
    end = rf"(?:/>|>(?P<content>.*?)</(?P=prefix){name}\s*>)"
    return re.compile(rf"<(?P<prefix>(?:\w+:)?){name}(?P<attributes>{_ATTRIBUTES})\s*{end}", re.DOTALL)


@cache
def _attribute(name: str) -> re.Pattern[str]:
    return re.compile(rf"""\s{name}\s*=\s*(["'])(.*?)\1""", re.DOTALL)


def attribute(element: Element, name: str) -> str:
    """Return the value of an attribute as it is written, or an empty string."""
    found = _attribute(name).search(element["attributes"])
    return found[2] if found else ""


def with_attributes(element: str, **values: object) -> str:
    """Set attributes of an element. None removes one."""
    start, rest = _START_AND_REST.findall(element)[0]
    for name, value in values.items():
        start = _attribute(name).sub("", start)
        if value is not None:
            start += f' {name}="{value}"'
    return start + rest


def with_content(element: Element, content: str) -> str:
    """Replace what an element with an end tag holds."""
    xml = element.string
    return xml[element.start() : element.start("content")] + content + xml[element.end("content") : element.end()]


def sheet_text(text: str) -> str:
    """Write the characters that XML cannot hold as a workbook does, such as `_x0007_`."""
    return _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def as_xml(text: str) -> str:
    """Write a text for the content or an attribute of an element."""
    return html.escape(sheet_text(text)).encode("ascii", "xmlcharrefreplace").decode().replace("\n", "&#10;")
