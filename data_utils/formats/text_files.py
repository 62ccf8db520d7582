"""From a file's bytes to its text."""

import codecs
import gzip
import logging
import zlib
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from ..errors import DataError
from . import limits

logger = logging.getLogger(__name__)
Opener = Callable[[], TextIO]

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
GUESSED = ("gb18030", "cp1252")  # the second covers the letters of Latin-1
RIVALS = (
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp874",
    "koi8_r",
    "big5",
    "cp932",
    "euc_jp",
    "cp949",
)
NAME_IT = "Name its encoding, for example --encoding gb18030, cp1252 or utf-16-le."


def _open(path: Path, mode: str, **options: Any) -> Any:
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return open_file(path, mode, **options)


def _is_utf8(line: bytes) -> bool:
    return line.decode("utf-8", "ignore").encode() == line


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def _guess(path: Path) -> str:
    """Of a file that is not UTF-8. Only the commonest other encodings are taken, and only if none reads better."""
    with _open(path, "rb") as file:
        lines = enumerate(iter(lambda: file.readline(1 << 20), b""), 1)
        sample = dict(islice(((number, line[:2000]) for number, line in lines if not line.isascii()), 500))
    odd = [number for number, line in sample.items() if not _is_utf8(line)]
    if 2 * len(odd) <= len(sample):
        where = f", line {odd[0]}" if odd else ""
        raise DataError(f"{path}{where} is not UTF-8, though other lines are. Correct it, or save the file again.")
    whole_lines = b"".join(line for line in sample.values() if len(line) < 2000) or sample[odd[0]]
    matches = list(from_bytes(whole_lines, cp_isolation=[*GUESSED, *RIVALS]))
    best = [
        one for one in matches if one.chaos <= matches[0].chaos + 0.01 and one.coherence >= matches[0].coherence - 0.1
    ]
    fitting = [name for name in GUESSED if any(name in one.could_be_from_charset for one in best)]
    if len(fitting) != 1:
        raise DataError(f"{path} is not UTF-8{f', and may be {matches[0].encoding}' if matches else ''}. {NAME_IT}")
    shown = sample[odd[0]].decode(fitting[0], "replace").strip()
    start = max(0, next((place for place, one in enumerate(shown) if not one.isascii()), 0) - 20)
    _warn_once(
        f"Reading {path} as {fitting[0]}: line {odd[0]} has {shown[start : start + 60]!r}. "
        "If that is wrong, give --encoding."
    )
    return fitting[0]


def _read_through(path: Path, encoding: str) -> None:
    size = since_break = 0
    with _open(path, "rt", encoding=encoding, newline="") as file:
        while block := file.read(1 << 20):
            if not size and block.count("\0") > len(block) // 20 + 2:
                raise DataError(
                    f"{path} is not {encoding.removesuffix('-sig')} text: it is full of NUL bytes. {NAME_IT}"
                )
            limits.check_unpacked(path, size := size + len(block))
            last = max(block.rfind("\n"), block.rfind("\r"))
            since_break = since_break + len(block) if last < 0 else len(block) - last
            if since_break > (limits.LARGEST_JSON_ARRAY if ".json" in path.suffixes else limits.LONGEST_LINE):
                raise DataError(
                    f"{path} has a line over the limit of {since_break // 10**7 * 10**7:,} characters. Split it."
                )


def text_opener(path: Path, encoding: str | None = None) -> Opener:
    """Opens `path` as text, as often as needed. Raises now if it cannot all be decoded, or is over a limit."""
    try:
        limits.check_file(path)
        with _open(path, "rb") as raw:
            start = raw.read(4)
        if start == b"PK\3\4":
            raise DataError(f"{path} is a workbook or an archive, not text. Rename it to .xlsx, or unpack it.")
        # A mark outweighs the flag, which may be meant for another file of the same command.
        marked = next(
            (name for mark, name in {**MARKS, codecs.BOM_UTF8: "utf-8-sig"}.items() if start.startswith(mark)), None
        )
        chosen = marked or ("utf-8-sig" if codecs.lookup(encoding or "utf-8").name == "utf-8" else str(encoding))
        try:
            _read_through(path, chosen)
        except UnicodeError:
            if encoding or marked:
                raise
            _read_through(path, chosen := _guess(path))
    except UnicodeError as error:
        raise DataError(f"{path} is not {chosen.removesuffix('-sig')} text throughout. {NAME_IT}") from error
    except LookupError as error:
        raise DataError(f"Unknown --encoding {encoding}. Try utf-8, utf-16, gb18030 or cp1252.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}. Check the file and its permissions.") from error
    return lambda: _open(path, "rt", encoding=chosen, newline="")
