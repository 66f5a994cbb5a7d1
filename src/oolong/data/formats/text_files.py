"""Reading the lines of a text file, whatever its encoding, compression and line endings."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any, cast

import chardet
from pydantic import AfterValidator

from oolong.common.cache import disk_cached, file_digest
from oolong.common.errors import InputError
from oolong.common.progress import log

MAX_LINE = 10_000_000  # characters
DETECTED_BYTES = 64 << 20  # how much of a file, once unpacked, its encoding is detected from

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
_OPENERS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
_BINARY_SUFFIXES = (".parquet", ".xlsx", ".xlsm", ".bin")
# The encodings that chardet chooses among. With all that it knows, it misreads more files that are in Windows-1252.
UNICODE_AND_WESTERN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_CANDIDATES = (
    *UNICODE_AND_WESTERN,
    *("cp874", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("koi8-r", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")  # what the error handler `surrogateescape` makes of an invalid byte
ENCODING_REMEDY = "name its encoding with `encoding` or --encoding, or save it as UTF-8"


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


def file_encoding(path: Path, encoding: str | None = None, candidates: Sequence[str] = _CANDIDATES) -> str:
    """Return the encoding that a text file is read in: the given one, or else the one that chardet detects."""
    name = encoding or _detect(path, candidates)
    return codec_name("utf-8" if name == "ascii" else name)  # ASCII is a subset of UTF-8


def _detect(path: Path, candidates: Sequence[str] = _CANDIDATES) -> str:
    options: dict[str, Any] = {"max_bytes": DETECTED_BYTES, "include_encodings": candidates, "compat_names": False}
    with open_binary(path) as file:
        key = ["encoding", file_digest(path), chardet.__version__, options]
        name = disk_cached(key, lambda: chardet.detect(file.read(DETECTED_BYTES), **options)["encoding"])
    return str(name or "utf-8")  # chardet names none for text with control characters


def encoding_key(path: Path, encoding: str | None = None) -> dict[str, str]:
    """Return what a file's encoding adds to a job key, beside the hash of its bytes.

    The bytes alone stand for the text that they give as Unicode or, if they are not Unicode, as Windows-1252.
    """
    if _is_binary(path):
        return {}
    used = file_encoding(path, encoding)
    implied = file_encoding(path) if _detect(path).startswith(("ascii", "utf-")) else "cp1252"
    return {} if _is_same_text(path, used, implied) else {"encoding": used}


def _is_same_text(path: Path, encoding: str, other: str) -> bool:
    def compare() -> bool:
        try:
            return all(a == b for a, b in itertools.zip_longest(read_lines(path, encoding), read_lines(path, other)))
        except InputError:
            return False

    return encoding == other or bool(disk_cached(["same text", file_digest(path), encoding, other], compare))


def encoding_note(path: Path, encoding: str | None = None) -> str | None:
    """Return a note to follow a file's name, as in "is read as cp1250", or None if it is UTF-8 or not text."""
    if _is_binary(path) or (used := file_encoding(path, encoding)).startswith("utf-8"):
        return None
    if _is_same_text(path, used, "utf-8"):  # it is all ASCII
        return None
    if _detect(path).startswith("utf-8"):
        return f"is read as {used}, but seems to be UTF-8; check `encoding`"
    if encoding is not None or used.startswith("utf-"):
        return f"is read as {used}"
    return f"is not UTF-8, and is read as {used}; check its letters with `oolong data`, and set `encoding` if wrong"


def encoding_notes(paths: Iterable[Path], encoding: str | None) -> list[str]:
    """Return a sentence that names the encoding of each file that is not UTF-8."""
    return [f"{path.name} {note}." for path in dict.fromkeys(paths) if (note := encoding_note(path, encoding))]


def log_encodings(paths: Iterable[Path], encoding: str | None) -> None:
    """Name on standard error the encoding of each file that is not UTF-8."""
    log_notes(encoding_notes(paths, encoding))


def log_notes(notes: Iterable[str]) -> None:
    """Print notes on files to standard error, with the commands' flag in place of the study key."""
    for note in dict.fromkeys(notes):
        log(f"note: {note.replace('`encoding`', '--encoding')}")


def _is_binary(path: Path) -> bool:
    return format_suffix(path) in _BINARY_SUFFIXES or path.is_dir()


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield each line with its newline. Only LF, CRLF and CR end a line."""
    encoding = file_encoding(path, encoding)
    errors = "strict" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"  # which finds the exact line
    with open_binary(path) as file, io.TextIOWrapper(file, encoding, errors) as text:
        number = 0
        try:
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}, line {number}: over {MAX_LINE:,} characters; split the line")
                if "\0" in line:
                    remedy = f"unpack it, or if it is text, remove the byte or {ENCODING_REMEDY}"
                    raise InputError(f"{path}, line {number}: a zero byte, so this is not a text file; {remedy}")
                if number == 1 and line.startswith("{\\rtf"):
                    raise InputError(f"{path}: this is rich text (RTF); save it as plain text")
                if not line.isascii():
                    if _UNDECODED.search(line):
                        raise InputError(f"{path}, line {number}: not valid {encoding}; {ENCODING_REMEDY}")
                    line = line.removeprefix("\ufeff")  # a byte order mark, left by concatenating files
                yield line
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: not valid {encoding}; {ENCODING_REMEDY}") from None
