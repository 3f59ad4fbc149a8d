"""Opening a file or standard input: decompressed, and decoded."""

import codecs
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import chardet
from fsspec.compression import compr
from fsspec.utils import infer_compression

from ..errors import InputError
from ..terminal import printable

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
NOT_DATA = re.compile(r"(^|/)(\.|__MACOSX/|readme|licen[cs]e(\.\w+)?$)|/$", re.IGNORECASE)
HEAD_BYTES = 1 << 20  # the encoding and the dialect are decided from this much
MAX_LINE_LENGTH = 16_000_000
WESTERN = ("cp1252", "iso8859-1", "iso8859-15")


@dataclass
class Text:
    source: str
    head: str
    stream: io.TextIOWrapper
    is_western_guess: bool  # such an encoding would read later UTF-8 rows without an error, garbled

    def lines(self, limit: int = MAX_LINE_LENGTH) -> Iterator[str]:
        number = 0
        try:
            with reading(self.source):
                for number, line in enumerate(iter(partial(self.stream.readline, limit), ""), 1):
                    if len(line) == limit:
                        raise InputError(
                            f"{self.source}, line {number}: a line must be under {limit:,} characters; "
                            "give each row a line of its own."
                        )
                    if self.is_western_guess and _is_utf8(line.encode(self.stream.encoding)):
                        raise self.misfit(number)
                    yield line.lstrip("\ufeff")  # files joined with `cat` have a byte-order mark each
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise self.misfit(number + before.count(b"\n") + 1) from None

    def misfit(self, number: int) -> InputError:
        return InputError(
            f"{self.source}, line {number}: this is not {self.stream.encoding} text; "
            "save the whole file as UTF-8, or give its `encoding=`, such as cp1252."
        )


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else printable(str(path))


@contextmanager
def open_bytes(path: str | Path, member: str | None = None) -> Iterator[io.BufferedReader]:
    """A stream whose `peek` shows the first `HEAD_BYTES`. Of a zip file: `member`, or its only one."""
    with ExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}.") from None
        with reading(path):
            stream = io.BufferedReader(_unpacked(file, path, member), HEAD_BYTES)
            stream.peek()
        yield stream


def _unpacked(file: Any, path: str | Path, member: str | None) -> Any:
    compression = infer_compression(str(path))
    inner = {"filename": member or _only_member(path)} if compression == "zip" else {}
    try:
        return compr[compression](file, mode="rb", **inner)
    except RuntimeError:  # zipfile raises nothing narrower
        raise InputError(f"{path} has a password, or is packed by a rare method; unpack it first.") from None


@contextmanager
def reading(path: str | Path, *more_errors: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (*DAMAGE, *more_errors)
    try:
        yield
    except errors as error:
        raise InputError(f"{path} is damaged or cut off ({error}); get a whole copy.") from None


def members(path: str | Path) -> list[str]:
    """The files in a zip archive, without the hidden ones, read-me and licence."""
    with reading(path), zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not NOT_DATA.search(name)]


def _only_member(path: str | Path) -> str:
    names = members(path)
    if len(names) != 1:
        raise InputError(f"Expected one file in {path}, found {len(names)}; unpack it first.")
    return names[0]


def decode(stream: io.BufferedReader, source: str, encoding: str | None) -> Text:
    head = stream.peek()
    given, encoding = encoding, encoding or _encoding_of(head)
    if encoding is None:
        raise InputError(f"{source} is not text, Parquet or xlsx; save it as CSV, or give its `encoding=`.")
    try:
        text = io.TextIOWrapper(stream, encoding.lower(), newline="")
    except LookupError:
        raise InputError(f"`encoding={encoding!r}` is unknown; try a name such as utf-8 or cp1252.") from None
    is_western_guess = not given and codecs.lookup(encoding).name in WESTERN
    return Text(source, head.decode(encoding, "ignore").lstrip("\ufeff"), text, is_western_guess)


def _is_utf8(line: bytes) -> bool:
    return not line.isascii() and line.decode(errors="ignore").encode() == line


def _encoding_of(head: bytes) -> str | None:
    """Text that is partly UTF-8 is read as that, so that a line in another encoding is refused."""
    lines = [line for line in head.splitlines() if not line.isascii()]
    in_utf8 = sum(map(_is_utf8, lines))
    if b"\0" not in head and b"\x1b$" not in head and in_utf8 >= len(lines) / 100:  # UTF-16, ISO 2022
        return "utf-8"
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(head, encoding_era=era, max_bytes=HEAD_BYTES, prefer_superset=False)["encoding"]
    return "utf-8" if found == "ascii" else found


def read_texts(path: str | Path, encoding: str | None = None) -> list[str]:
    """Every line of a file. `-` is standard input."""
    with open_bytes(path) as stream:
        lines = decode(stream, source_name(path), encoding).lines()
        return [line.rstrip("\r\n") for line in lines]
