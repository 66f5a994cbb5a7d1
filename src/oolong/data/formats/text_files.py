"""Reading the lines of a text file, whatever its compression and line endings."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

from pydantic import AfterValidator

from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.common.hashing import digest

MAX_LINE = 10_000_000  # characters
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
SAVE_AS_UTF8 = "save it as UTF-8"  # the remedy for a file whose encoding can't be named
NAME_THE_ENCODING = f"{SAVE_AS_UTF8}, or name its encoding with `encoding` or --encoding"

_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# In this order, since the mark of UTF-32-LE begins with that of UTF-16-LE.
_UNICODE_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_BYTE_ORDER_MARK = "\ufeff"
_BLOCK_BYTES = 1 << 16
_PROOF_OF_UTF8 = 100  # multi-byte characters; text in another encoding has an invalid byte long before so many
_LONE_RETURNS = re.compile(r"(?<!\r)\r++(?!\n)")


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
            openers = [opener for mark, opener in _OPENERS.items() if re.match(mark, file.peek(10))]
            yield openers[0](file) if openers else file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read ({error}); check that the file is complete") from None


def codec_name(encoding: str) -> str:
    """Return Python's name for a text encoding, such as `cp1250` for `Windows-1250`."""
    try:
        "a".encode(encoding)  # unlike a lookup, this also refuses codecs such as base64
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r:.40}; use a name such as utf-8, cp1250 or shift_jis") from None


def _validate_encoding(encoding: str) -> str:
    try:
        return codec_name(encoding)
    except InputError as error:
        raise ValueError(str(error)) from None


Encoding = Annotated[str, AfterValidator(_validate_encoding)]  # the type of an `encoding` option


def file_encoding(path: Path, encoding: str | None = None) -> str:
    """Return the encoding that a file's byte-order mark states, or else the given one, or else UTF-8."""
    with open_binary(path) as file:
        start = file.read(4)
    for name in _UNICODE_ENCODINGS:
        if start.startswith(_BYTE_ORDER_MARK.encode(name)):
            return name
    name = codec_name(encoding or "utf-8")
    if not name.startswith("utf") and _is_non_ascii_utf8(path):
        remedy = "leave out `encoding` for it, or save all the files as UTF-8"
        raise InputError(f"{path}: its text is UTF-8, which would be misread as {name}; {remedy}")
    return name


def _is_non_ascii_utf8(path: Path) -> bool:
    """Return whether a file has multi-byte UTF-8 characters, and either no invalid byte or many of them before it."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    count = 0
    with open_binary(path) as file:
        try:
            while count < _PROOF_OF_UTF8 and (block := file.read(_BLOCK_BYTES)):
                count += _count_non_ascii(decoder.decode(block))
        except UnicodeDecodeError as error:
            return count + _count_non_ascii(error.object[: error.start].decode()) >= _PROOF_OF_UTF8
    return count > 0


def _count_non_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def _has_cr_line_ends(path: Path, encoding: str) -> bool:
    """Return whether a file's lines end in CR alone, as on an old Mac."""
    with open_binary(path) as file:
        start = file.read(_BLOCK_BYTES).decode(encoding, "ignore")
    return len(_LONE_RETURNS.findall(start)) > start.count("\n")


def text_digest(path: Path, encoding: str | None) -> str:
    """Return a hash of a file's bytes and of the encoding that is named for it. To name UTF-8 changes nothing."""
    content = file_digest(require_file(path))
    return content if encoding in (None, "utf-8") else digest(content, encoding)


def read_lines(
    path: Path, encoding: str | None = None, *, remedy: str = NAME_THE_ENCODING, max_line: int = MAX_LINE
) -> Iterator[str]:
    """Yield each line, with LF as its end. Invalid bytes are refused with `remedy`.

    A lone CR ends a line only in a file where most lines end so. In any other file it becomes a space.
    """
    encoding = file_encoding(path, encoding)
    newline = None if _has_cr_line_ends(path, encoding) else "\n"
    number = 1
    with open_binary(path) as file, io.TextIOWrapper(file, encoding, newline=newline) as text:
        try:
            while line := text.readline(max_line + 2):
                if "\r" in line and len(line) <= max_line + 1:
                    end = "\n" if line.endswith("\n") else ""
                    line = line.rstrip("\r\n").replace("\r", " ") + end
                if len(line) > max_line:
                    raise InputError(f"{path}, line {number}: over {max_line:,} characters; split the line")
                if "\0" in line:
                    cause = f"a zero byte, so this is not text in {encoding}"
                    raise InputError(f"{path}, line {number}: {cause}; unpack it, or if it is text, {remedy}")
                if number == 1 and line.startswith("{\\rtf"):
                    raise InputError(f"{path}: this is rich text (RTF); save it as plain text")
                yield line.removeprefix(_BYTE_ORDER_MARK)  # on any line, since files may have been concatenated
                number += 1
        except UnicodeDecodeError as error:
            # Bytes are decoded in blocks, so the invalid one may be some lines further on.
            valid = error.object[: error.start].decode(encoding, "replace")
            number += len(re.findall(newline or "\r\n?|\n", valid))
            cause = f"the byte 0x{error.object[error.start]:02X} is not valid {encoding}"
            raise InputError(f"{path}, line {number}: {cause}; {remedy}") from None
        except UnicodeError as error:  # such as UTF-16 with no byte-order mark
            raise InputError(f"{path}: not valid {encoding} ({error}); {remedy}") from None
