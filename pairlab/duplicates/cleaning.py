"""Take out of a text what only shows how it was stored or typed."""

import unicodedata

import ftfy
import regex

from data_utils.rows import copy_key
from modeling.words import LONGEST_TEXT, split_words

# Only HTML's own tags, since List<String> is not List<Integer>.
_INLINE_TAG = regex.compile(r"</?(?:a|b|i|u|em|strong|su[bp]|inf|span|font|small|code|scp?)(?:\s[^<>]*)?/?>", regex.I)
_BLOCK_TAG = regex.compile(r"</?(?:br|p|div|[uo]l|li|h[1-6]|table|t[rdh]|pre|html|body)(?:\s[^<>]*)?/?>", regex.I)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
# Each sign comes before the look behind it, so that the search can skip from sign to sign.
_JOINER = regex.compile(r"[-/'’](?<=\w.)(?=\w)|,(?<=\d.)(?=\d{3}\b)|\.(?<=\p{L}.)(?=\w)")
_PUNCTUATION = regex.compile(
    r"""(?<=[\w)\]'"’”]) [.,;:!?]+ (?=["'’”]*(?:\s|$))  # at the end of a word, unlike the ! of != and the : of :)
    | (?<!\d) ['"’”]  # but not feet and inches
    | \.{2,} | [‘“«»„…¿¡，。、；：！？]""",
    regex.VERBOSE,
)
_WORD_OR_SPACE = regex.compile(r"[\w\s]+")


def readable(text: str) -> str:
    """Decode entities and garbled characters, and remove markup. The models read this."""
    if "&" in text or not text.isascii():
        text = ftfy.fix_text(text, unescape_html=True, uncurl_quotes=False, fix_character_width=False)
    if "<" in text:
        text = _BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", text))
    return text


def plain_words(text: str) -> str:
    """Spell a `readable` text without case, accents and punctuation. KX-TG93 becomes kxtg93, and 1,000 becomes 1000."""
    text = text[:LONGEST_TEXT]
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return " ".join(split_words(_JOINER.sub("", text))) or copy_key(text)  # a text may be all symbols


def symbols(text: str) -> str:
    """Return what a text has beside its words and their punctuation: signs, brackets and emoji."""
    return _WORD_OR_SPACE.sub("", _PUNCTUATION.sub("", text))
