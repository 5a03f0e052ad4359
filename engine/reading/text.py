"""A text file, plain or compressed, as blocks of whole lines in UTF-8."""

import bz2
import codecs
import gzip
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from engine.errors import InputError


def _only_member(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX"))]
    if len(names) != 1:
        raise InputError(f"{packed.name} holds {len(names)} files.", "unpack it, and name the files.")
    return archive.open(names[0])


UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda packed: gzip.GzipFile(fileobj=packed),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zip": _only_member,
}
UNPACKING_FAILS = (
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)
LONGEST_ROW = 1 << 24
SAVE_AS_TEXT = "save it as CSV in UTF-8, or as Parquet."


def plain_name(path: Path) -> str:
    """Return the file's name without the ending of its compression."""
    return path.stem if path.suffix.lower() in UNPACKERS else path.name


def encoding_of(sample: bytes, path: Path) -> str:
    """Return which of the encodings that registers and spreadsheets write `sample` is in."""
    found = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    if (best := found.best()) is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Latin-1.", SAVE_AS_TEXT)
    return best.encoding


def whole_text(path: Path) -> str:
    """Return a small text file."""
    raw = path.read_bytes()
    return raw.decode(encoding_of(raw, path)).removeprefix("\ufeff")


def line_blocks(path: Path, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield about `size` bytes that end where a row ends, and the share of the file read so far."""
    rest = b""
    for chunk, share in _utf8_chunks(path, size):
        text = rest + chunk
        if b"\n" not in text:  # old Mac line ends; a last \r may yet be half of \r\n
            text = text[:-1].replace(b"\r", b"\n") + text[-1:]
        end = text.rfind(b"\n") + 1
        if b'"' in text:  # a line end inside quotes does not end a row
            quotes = text.count(b'"', 0, end)
            while quotes % 2 and end:
                earlier = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
                quotes -= text.count(b'"', earlier, end)
                end = earlier
        if len(text) - text.rfind(b"\n") > LONGEST_ROW:
            raise InputError(
                f"{path} has a line longer than the limit of {LONGEST_ROW >> 20} MB.", SAVE_AS_TEXT
            )
        if len(text) - end > LONGEST_ROW:  # a quote left open: hand it on, and the parser names the row
            end = len(text)
        if end:
            yield text[:end], share
        rest = text[end:]
    if rest:
        yield rest, 1.0


def _utf8_chunks(path: Path, size: int) -> Iterator[tuple[bytes, float]]:
    total = max(1, path.stat().st_size)
    decoder, unpack = None, UNPACKERS.get(path.suffix.lower())
    try:
        with path.open("rb") as packed:
            stream = unpack(packed) if unpack else packed
            while chunk := stream.read(size):
                # ASCII reads the same in UTF-8 and Latin-1, so the first other bytes tell which it is.
                if decoder is None and not chunk.isascii():
                    chunk += stream.readline(LONGEST_ROW)
                    chunk += stream.read(len(chunk) % 2 if b"\0" in chunk else 0)
                    decoder = codecs.getincrementaldecoder(encoding_of(chunk, path))()
                yield decoder.decode(chunk).encode() if decoder else chunk, packed.tell() / total
    except UnicodeError:
        raise InputError(f"{path} mixes two text encodings.", SAVE_AS_TEXT) from None
    except UNPACKING_FAILS:
        if not unpack:
            raise
        raise InputError(
            f"{path} is cut short, or is not compressed as its name says.", "copy or compress the file again."
        ) from None
