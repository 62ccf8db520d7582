"""Decode text files, plain or gzipped."""

import gzip
import logging
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TextIO

import chardet

from ..errors import DataError
from . import limits

logger = logging.getLogger(__name__)
Opener = Callable[[], TextIO]

MARKED_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")  # chardet's names for files with a byte order mark
ENCODING_HINT = "Name its encoding, for example --encoding gb18030 or cp1252. If it is a workbook, rename it to .xlsx."
BLOCK_SIZE = 1 << 20
FEWEST_LETTERS = 10  # beyond ASCII, to tell one code page from another
CLOSE = 0.3  # of the best guess's confidence


def open_file(path: Path, mode: str, **options: Any) -> Any:
    """Open a file for reading, through gzip if its name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, mode, **options)
    return path.open(mode, **options)


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def _is_telling(content: bytes) -> bool:
    """True for bytes that differ between encodings. NULs are those of UTF-16."""
    return not content.isascii() or b"\0" in content


def _sample(path: Path) -> bytes:
    """Collect the first lines that are not plain ASCII. Without any, take the file's start."""
    sample = b""
    with open_file(path, "rb") as file:
        while block := file.read(BLOCK_SIZE) + file.readline(BLOCK_SIZE):
            if _is_telling(block):
                sample += b"".join(line for line in block.splitlines(keepends=True) if _is_telling(line))
            if len(sample) >= BLOCK_SIZE or file.tell() >= limits.FREE_OF_RATIO:
                break
        file.seek(0)
        return sample or file.read(BLOCK_SIZE)


def _refuse_mixed_encodings(path: Path, sample: bytes) -> None:
    """Refuse UTF-8 into which some other lines were pasted: any one encoding would garble most of it."""
    lines = [line.decode(errors="replace") for line in sample.splitlines() if not line.isascii()]
    broken = [line for line in lines if "\ufffd" in line]
    if broken and 2 * len(broken) < len(lines):
        raise DataError(f"{path} is UTF-8, except in lines such as {broken[0][:60]!r}. Correct them.")


def _refuse_doubtful_code_page(path: Path, sample: bytes, guesses: list[chardet.DetectionDict]) -> None:
    """Refuse a few letters that fit Western European nearly as well as the best guess, which is then often wrong."""
    if sum(byte > 127 for byte in sample) >= FEWEST_LETTERS:
        return
    found = str(guesses[0]["encoding"])
    rivals = [guess["encoding"] for guess in guesses if guess["confidence"] >= CLOSE * guesses[0]["confidence"]]
    readings = [sample.decode(encoding, "replace") for encoding in rivals if encoding]
    western = sample.decode("cp1252", "replace")
    if western != readings[0] and western in readings:
        raise DataError(
            f"{path} is not UTF-8, and has too few special letters to tell {found} from cp1252. "
            "Save it as UTF-8, or name its encoding, for example --encoding cp1252."
        )


def _choose_encoding(path: Path, given: str | None) -> str:
    sample = _sample(path)
    guesses = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, compat_names=False)
    found = guesses[0]["encoding"]
    if found in MARKED_ENCODINGS:  # the mark wins, since --encoding may be meant for another file of the command
        return found
    if given:
        return given
    if found is None:
        raise DataError(f"{path} is not text. {ENCODING_HINT}")
    if found == "utf-8" or (found == "cp1252" and sample.isascii()):
        return "utf-8"
    _refuse_mixed_encodings(path, sample)
    _refuse_doubtful_code_page(path, sample, guesses)
    letters = "".join(dict.fromkeys(letter for letter in sample.decode(found, "ignore") if not letter.isascii()))
    _warn_once(f"Reading {path} as {found}, with letters such as {letters[:20]!r}. If not, give --encoding.")
    return found


def _check_text(path: Path, encoding: str) -> None:
    """Decode the whole file once, and check it against the limits on size and line length."""
    longest_line = limits.LARGEST_JSON_ARRAY if ".json" in path.suffixes else limits.LONGEST_LINE
    size = 0
    line_length = 0
    with open_file(path, "rt", encoding=encoding, newline="") as file:
        while block := file.read(BLOCK_SIZE):
            size += len(block)
            limits.check_unpacked(path, size)
            last_break = max(block.rfind("\n"), block.rfind("\r"))
            if last_break < 0:
                line_length += len(block)
            else:
                line_length = len(block) - last_break
            if line_length > longest_line:
                raise DataError(f"{path} has a line over the limit of {longest_line:,} characters. Split it.")


def text_opener(path: Path, encoding: str | None = None) -> Opener:
    """Return a function that opens `path` as text, as often as needed.

    Args:
        path: A text file, which may be gzipped.
        encoding: Its encoding. By default chardet finds it.

    Raises:
        DataError: If any part of the file cannot be decoded, or it is over a limit.
    """
    try:
        limits.check_file(path)
        chosen = _choose_encoding(path, encoding)
        _check_text(path, chosen)
    except UnicodeError as error:
        raise DataError(f"{path} is not {chosen} text throughout. {ENCODING_HINT}") from error
    except LookupError as error:
        raise DataError(f"Unknown --encoding {encoding}. Try utf-8, utf-16, gb18030 or cp1252.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}. Check the file and its permissions.") from error
    return partial(open_file, path, "rt", encoding=chosen, newline="")
