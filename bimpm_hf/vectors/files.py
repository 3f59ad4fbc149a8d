"""GloVe, word2vec and fastText files, read as a stream so that their size does not matter."""

import codecs
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count, takewhile
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from tqdm import tqdm

from ..errors import InputError
from ..tables.opening import members, open_bytes, reading

logger = logging.getLogger(__name__)

# A spelling and a call that gives its vector: most entries are skipped, so numbers are parsed on demand.
Entry = tuple[str, Callable[[], np.ndarray]]
_Row = tuple[bytes, Callable[[], np.ndarray]]

_BLOCK = 1 << 20
_HEADER = re.compile(rb"\s*(\d+)\s+([1-9]\d*)\s*")
_NUMBER = re.compile(rb"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_ENDS_IN_DECIMAL = re.compile(rb"\s[-+]?\d*\.\d+(e[-+]?\d+)?$", re.IGNORECASE)
_REFUSED = {
    (b"\xba\x16\x4f\x2f",): "fastText's own binary model; use the .vec file that comes with it",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a pickle, such as a gensim .model or .kv, which could run code and is never loaded; "
        "write the vectors with gensim's save_word2vec_format"
    ),
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text; save it as UTF-8",
    (b"\x1f\x8b", b"PK\x03\x04"): "compressed data; unpack it, or end its name in .gz or .zip as fits",
    (b"version https://git-lfs",): "a Git LFS pointer; fetch the file itself with git lfs pull",
}
_REPAIR = "it is cut off or damaged, so download or write it again."


def read_vector_file(path: Path) -> Iterator[Entry]:
    """Every entry in file order. The whole file is checked, also the rows that nobody parses."""
    seen = undecodable = 0
    with open_bytes(*_locate(path)) as stream, reading(path):
        promised, rows = _read_rows(stream, path)
        for spelling, read_vector in tqdm(rows, "Vectors", promised, unit=" words", delay=2, disable=None):
            seen += 1
            try:
                yield spelling.decode(), read_vector
            except UnicodeDecodeError:  # word2vec cuts long words in the middle of a character
                undecodable += 1
    if promised is not None and seen != promised:
        raise InputError(
            f"The header of {path} promises {promised:,} entries, but it has {seen:,}; {_REPAIR}"
        )
    if undecodable:
        logger.warning("Skipped %d of the entries of %s, as they are not UTF-8.", undecodable, path)


def find_archive(path: Path) -> Path | None:
    """The zip file that `path` is, or points into as `glove.6B.zip/glove.6B.300d.txt` does."""
    return next((at for at in (path, *path.parents) if at.suffix.lower() == ".zip" and at.is_file()), None)


def _locate(path: Path) -> tuple[Path, str | None]:
    """The file to open and, if that is a zip archive, the member that `path` means."""
    if not (archive := find_archive(path)):
        return path, None
    names, wanted = members(archive), path.relative_to(archive).as_posix()
    chosen = [name for name in names if PurePosixPath(name).is_relative_to(wanted)]
    if len(chosen) != 1:
        raise InputError(
            f"Expected one vector file in {path}, but the archive holds {', '.join(names) or 'none'}; "
            f"choose one as in {archive / (names[-1] if names else 'vectors.txt')}"
        )
    return archive, chosen[0]


def _read_rows(stream: IO[bytes], path: Path) -> tuple[int | None, Iterator[_Row]]:
    """The number of rows that the header promises, if there is one, and the rows."""
    start = stream.readline(_BLOCK).removeprefix(codecs.BOM_UTF8)
    for signatures, reason in _REFUSED.items():
        if start.startswith(signatures):
            raise InputError(f"Expected word vectors, but {path} is {reason}.")
    lines = (line for line in enumerate(chain([start], stream), 1) if line[1].strip())
    first = next(lines, (1, b""))
    if b"\r" in first[1].strip():
        raise InputError(f"Expected lines that end in LF or CRLF, but those of {path} end in CR; convert it.")
    if header := _HEADER.fullmatch(first[1]):
        promised, size = int(header[1]), int(header[2])
        first = next(lines, (2, b""))
        if _count_numbers(first[1]) < min(size, 2):
            return promised, _binary_rows(first[1], stream, size, path)
        return promised, _text_rows(chain([first], lines), size, path)
    if size := _count_numbers(first[1]):
        return None, _text_rows(chain([first], lines), size, path)
    raise InputError(
        f"Expected a word and its numbers, separated by spaces, on line {first[0]} of {path}, but got "
        f"{first[1][:40].decode(errors='replace')!r}; give a GloVe, word2vec or fastText .vec file."
    )


def _count_numbers(line: bytes) -> int:
    """How many numbers end the line, after at least one other field."""
    return len(list(takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _text_rows(lines: Iterable[tuple[int, bytes]], size: int, path: Path) -> Iterator[_Row]:
    for number, line in lines:
        # From the right, as an entry may hold spaces; as bytes, so that a no-break space is no separator.
        fields = line.rsplit(None, size)
        if len(fields) == size and line[:1].isspace() and _NUMBER.fullmatch(fields[0]):
            fields.insert(0, b"")  # the entry is itself white space
        if len(fields) <= size or _ENDS_IN_DECIMAL.search(fields[0]):
            raise InputError(
                f"Expected a word and {size} numbers on line {number:,} of {path}, going by its first line, "
                f"but got {len(line.split())} fields; {_REPAIR}"
            )
        if not line.endswith(b"\n"):
            logger.warning("Line %d of %s has no line end: check that the file is not cut off.", number, path)
        yield fields[0].strip(), partial(_parse_numbers, fields, number, path)


def _parse_numbers(fields: list[bytes], line_number: int, path: Path) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            return np.array(list(map(float, fields[1:])), dtype=np.float32)
    except ValueError as error:
        raise InputError(
            f"Expected numbers such as -0.25 on line {line_number:,} of {path} ({error}); correct that line."
        ) from error


def _binary_rows(buffer: bytes, stream: IO[bytes], size: int, path: Path) -> Iterator[_Row]:
    """A row is a word, a space, float32 values and, from some writers, a line end."""
    start = 0
    for number in count(1):
        while (space := buffer.find(b" ", start)) < 0 or (end := space + 1 + 4 * size) > len(buffer):
            block = stream.read(_BLOCK)
            if not block and not buffer[start:].strip():
                return
            if not block or (space < 0 and len(buffer) - start > _BLOCK):
                raise InputError(f"Entry {number:,} of {path} lacks some of its {size} numbers; {_REPAIR}")
            buffer, start = buffer[start:] + block, 0
        yield buffer[start:space].strip(), partial(np.frombuffer, buffer[space + 1 : end], "<f4")
        start = end
