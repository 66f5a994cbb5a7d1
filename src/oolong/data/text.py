"""Reading the lines of a text file, whatever its encoding, compression and line endings."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from oolong.common.errors import InputError

MAX_LINE = 10_000_000  # characters

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
_OPENERS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
_NOT_TEXT = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x28\xb5\x2f\xfd|%PDF-|{\\rtf|PAR1")
# Under surrogateescape, a byte that is not UTF-8 becomes one of these.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_STRAY_RUN = re.compile("[\udc80-\udcff]{4,}")
_DECODED = re.compile("[\x80-\udc7f\udd00-\U0010ffff]")


def require_file(path: Path) -> Path:
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}; check the path")
    return path


def uncompressed_name(path: Path) -> Path:
    """Return a file's name without any compression extension, such as `.gz`."""
    return Path(path.stem if path.suffix.lower() in COMPRESSION_SUFFIXES else path.name)


def format_suffix(path: Path) -> str:
    """Return the extension that indicates a file's format, in lower case: `.csv` for `a.CSV.gz`."""
    return uncompressed_name(path).suffix.lower()


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes, decompressing it if its first bytes show gzip, bzip2 or xz."""
    try:
        with require_file(path).open("rb") as file:
            opener = next((decompress for mark, decompress in _OPENERS.items() if re.match(mark, file.peek(10))), None)
            yield cast(Any, opener)(file) if opener else file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read ({error}); check that the file is complete") from None


def detect_encoding(path: Path) -> str:
    with open_binary(path) as file:
        start = file.read(4096)
        for mark, name in _MARKS:
            if start.startswith(mark):
                return name
        even, odd = start[0::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
            return "utf-16-be" if even > odd else "utf-16-le"
        if even or odd or _NOT_TEXT.match(start):
            raise InputError(f"{path}: this is not a text file; unpack it, or save it as UTF-8 text, CSV or .xlsx")
        file.seek(0)
        stray = in_runs = decoded = unbroken = 0
        with io.TextIOWrapper(file, "utf-8", "surrogateescape") as text:
            while unbroken <= MAX_LINE and (chunk := text.read(1 << 20)):
                unbroken = 0 if "\n" in chunk else unbroken + len(chunk)
                if not chunk.isascii() and (found := len(_STRAY_BYTE.findall(chunk))):
                    stray += found
                    in_runs += sum(map(len, _STRAY_RUN.findall(chunk)))
                    decoded += len(_DECODED.findall(chunk))
                elif not chunk.isascii():
                    decoded += 100
    # Windows-1252 rarely forms UTF-8 by chance, so a mixture is damaged UTF-8, which reading reports. And its accents
    # stand alone, where the old encodings of Russian, Greek or Chinese give whole words of such bytes.
    return "cp1252" if stray > max(20 * decoded, 3 * in_runs) else "utf-8"


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield each line with its newline. Only LF, CRLF and CR end a line."""
    encoding = encoding or detect_encoding(path)
    errors = "strict" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    with open_binary(path) as file, io.TextIOWrapper(file, encoding, errors) as text:
        number = 0
        try:
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}, line {number}: over {MAX_LINE:,} characters; split the line")
                if "\0" in line:
                    raise InputError(f"{path}, line {number}: a zero byte; remove it, or copy the file again")
                if not line.isascii():
                    if _STRAY_BYTE.search(line):
                        raise InputError(f"{path}, line {number}: not valid {encoding}; save it as UTF-8")
                    line = line.removeprefix("\ufeff")  # a byte order mark, left by concatenating files
                yield line
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: not valid {encoding}; save it as UTF-8") from None
