"""Decode text files, plain or gzipped."""

import codecs
import gzip
import logging
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from ..errors import DataError
from . import limits

logger = logging.getLogger(__name__)
Opener = Callable[[], TextIO]

# UTF-32 comes first, since its little-endian mark begins with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
DETECTED_ENCODINGS = ("utf_8", "utf_16", "gb18030", "cp1252")  # Windows-1252 covers the letters of Latin-1
ENCODING_HINT = "Name its encoding, for example --encoding gb18030, cp1252 or utf-16-le."
SAMPLE_LINES = 500
SAMPLE_LINE_BYTES = 2000
BLOCK_SIZE = 1 << 20


def open_file(path: Path, mode: str, **options: Any) -> Any:
    """Open a file for reading, through gzip if its name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, mode, **options)
    return path.open(mode, **options)


def _is_utf8(line: bytes) -> bool:
    return line.decode("utf-8", "ignore").encode() == line


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def _non_ascii_lines(path: Path) -> dict[int, bytes]:
    """Sample the first lines that are not ASCII, by line number."""
    sample = {}
    with open_file(path, "rb") as file:
        for number, line in enumerate(iter(partial(file.readline, BLOCK_SIZE), b""), 1):
            if not line.isascii():
                sample[number] = line[:SAMPLE_LINE_BYTES]
            if len(sample) == SAMPLE_LINES:
                break
    return sample


def _excerpt(line: str) -> str:
    """Return the part of a line around its first character that is not ASCII."""
    for position, character in enumerate(line):
        if not character.isascii():
            start = max(0, position - 20)
            return line[start : start + 60]
    return line[:60]


def _guess_encoding(path: Path) -> str:
    """Guess the encoding of a file that is not UTF-8, and warn with a line as it reads in that encoding."""
    sample = _non_ascii_lines(path)
    not_utf8 = [number for number, line in sample.items() if not _is_utf8(line)]
    if 2 * len(not_utf8) <= len(sample):
        where = f", line {not_utf8[0]}" if not_utf8 else ""
        raise DataError(f"{path}{where} is not UTF-8, though other lines are. Correct it, or save the file again.")
    first = not_utf8[0]
    uncut_lines = b"".join(line for line in sample.values() if len(line) < SAMPLE_LINE_BYTES)

    matches = list(from_bytes(uncut_lines or sample[first], cp_isolation=list(DETECTED_ENCODINGS)))
    if not matches:
        raise DataError(f"{path} is not UTF-8. {ENCODING_HINT}")
    best = matches[0]
    for other in matches[1:]:
        if other.chaos <= best.chaos + 0.01 and other.coherence >= best.coherence - 0.1:
            raise DataError(f"{path} reads equally well as {best.encoding} and {other.encoding}. {ENCODING_HINT}")

    shown = _excerpt(sample[first].decode(best.encoding, "replace").strip())
    _warn_once(f"Reading {path} as {best.encoding}: line {first} has {shown!r}. If that is wrong, give --encoding.")
    return best.encoding


def _check_text(path: Path, encoding: str) -> None:
    """Decode the whole file once, and check it against the limits on size and line length."""
    longest_line = limits.LARGEST_JSON_ARRAY if ".json" in path.suffixes else limits.LONGEST_LINE
    size = 0
    line_length = 0
    with open_file(path, "rt", encoding=encoding, newline="") as file:
        while block := file.read(BLOCK_SIZE):
            if size == 0 and block.count("\0") > len(block) // 20 + 2:
                name = encoding.removesuffix("-sig")
                raise DataError(f"{path} is not {name} text: it is full of NUL bytes. {ENCODING_HINT}")
            size += len(block)
            limits.check_unpacked(path, size)
            last_break = max(block.rfind("\n"), block.rfind("\r"))
            if last_break < 0:
                line_length += len(block)
            else:
                line_length = len(block) - last_break
            if line_length > longest_line:
                raise DataError(f"{path} has a line over the limit of {longest_line:,} characters. Split it.")


def _declared_encoding(path: Path, encoding: str | None) -> str | None:
    """Return the encoding that a byte order mark or the user names.

    The mark wins, since --encoding may be meant for another file of the same command.
    """
    with open_file(path, "rb") as file:
        start = file.read(4)
    if start == b"PK\3\4":
        raise DataError(f"{path} is a workbook or an archive, not text. Rename it to .xlsx, or unpack it.")
    for mark, name in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return name
    if encoding and codecs.lookup(encoding).name == "utf-8":
        return "utf-8-sig"
    return encoding


def text_opener(path: Path, encoding: str | None = None) -> Opener:
    """Return a function that opens `path` as text, as often as needed.

    Args:
        path: A text file, which may be gzipped.
        encoding: Its encoding. By default UTF-8, or else a guess.

    Raises:
        DataError: If any part of the file cannot be decoded, or it is over a limit.
    """
    try:
        limits.check_file(path)
        declared = _declared_encoding(path, encoding)
        chosen = declared or "utf-8-sig"
        try:
            _check_text(path, chosen)
        except UnicodeError:
            if declared:
                raise
            chosen = _guess_encoding(path)
            _check_text(path, chosen)
    except UnicodeError as error:
        raise DataError(f"{path} is not {chosen.removesuffix('-sig')} text throughout. {ENCODING_HINT}") from error
    except LookupError as error:
        raise DataError(f"Unknown --encoding {encoding}. Try utf-8, utf-16, gb18030 or cp1252.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}. Check the file and its permissions.") from error
    return partial(open_file, path, "rt", encoding=chosen, newline="")
