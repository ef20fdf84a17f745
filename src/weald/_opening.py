"""The one way to open a file that may be compressed, to decode its text, and to read its lines."""

import bz2
import gzip
import io
import lzma
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

from weald._errors import InputError
from weald._files import StrPath
from weald._log import log

MAX_LINE = 1 << 26
JUDGED_BYTES = 4 << 20  # the start of a file, by which its encoding is told
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_RESAVE = "save it as UTF-8 (a table also takes --encoding)"
_SURROGATE = re.compile("[\udc80-\udcff]")
DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, mark in _COMPRESSIONS.items() if re.match(mark, head)), None)


@contextmanager
def decompressed(name: StrPath, file: IO[bytes], compression: str | None) -> Iterator[Any]:
    with ExitStack() as stack:
        if compression == "zip":
            file = stack.enter_context(_only_member(name, zipfile.ZipFile(file)))
        elif compression == "zstd":
            import pyarrow as pa

            file = stack.enter_context(pa.CompressedInputStream(file, "zstd"))
        elif compression:
            module: Any = {"gzip": gzip, "bzip2": bz2, "xz": lzma}[compression]
            file = stack.enter_context(module.open(file))
        yield file


@contextmanager
def open_bytes(path: StrPath) -> Iterator[Any]:
    """The content of a local file, however it is compressed."""
    with open(path, "rb") as file, decompressed(path, file, compression_of(file.peek(16))) as content:
        yield content


@contextmanager
def explained(name: StrPath) -> Iterator[None]:
    """Turn a failure to read into a message."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: no such file or folder.") from None
    except (OSError, *DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"{name}: cannot be read ({cause}).") from None
        raise InputError(f"{name}: the file is damaged or cut short ({error}). Copy it again.") from None


def is_data(path: str) -> bool:
    """Whether a file of a folder or an archive holds rows, and not notes about them."""
    return not os.path.basename(path).startswith(("_", ".")) and not path.endswith(".mtd")


def _only_member(name: StrPath, archive: zipfile.ZipFile) -> IO[bytes]:
    members = [member for member in archive.namelist() if not member.endswith("/") and is_data(member)]
    if len(members) != 1:
        raise InputError(
            f"{name}: this is an archive of {len(members)} files, or a kind of workbook that cannot be read. "
            "Save the table as CSV or .xlsx."
        )
    try:
        return archive.open(members[0])
    except RuntimeError as error:
        raise InputError(f"{name}: cannot be unpacked ({error}). Unpack it first.") from None


def raw_head(path: StrPath, size: int) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def raw_tail(path: StrPath, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, io.SEEK_END) - size, 0))
        return file.read()


def is_gzip(path: StrPath) -> bool:
    return compression_of(raw_head(path, 2)) == "gzip"


def is_bgzf(path: StrPath) -> bool:
    head = raw_head(path, 16)
    return head[:4] == BGZF_END[:4] and head[12:] == BGZF_END[12:16]


def lacks_bgzf_end(path: StrPath) -> bool:
    """A BGZF file that was cut between two blocks shows it in no other way."""
    return is_bgzf(path) and raw_tail(path, len(BGZF_END)) != BGZF_END


def content_head(path: StrPath, size: int) -> bytes:
    """Up to `size` of the first bytes, decompressed. Damage further on is left for the reader to place."""
    head = bytearray()
    with open_bytes(path) as file:
        try:
            while len(head) < size and (piece := file.read1(size - len(head))):
                head += piece
        except DAMAGE as error:
            if not head:
                raise InputError(
                    f"{path}: it is damaged or cut at its start ({error}). Copy it again."
                ) from None
    return bytes(head)


def encoding_of(name: StrPath, start: bytes) -> str:
    """The encoding of a text that has this `start`, which is all of it or its first `JUDGED_BYTES`."""
    from charset_normalizer import from_bytes

    end = max(start.rfind(b"\n"), start.rfind(b"\r"))
    if len(start) == JUDGED_BYTES and end > 0:
        start = start[: end + end % 2]  # so as not to cut a character
    # A table is not prose: these settings leave the choice to which encodings can decode it.
    match = from_bytes(
        start, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise not_text(name)
    if match.encoding == "cp1252":
        log.warning("%s: read as Western Windows text (cp1252). If names look wrong, %s.", name, _RESAVE)
    return match.encoding


def not_text(name: StrPath) -> InputError:
    return InputError(
        f"{name}: this is not text, or not in a known encoding. Check its format, or {_RESAVE}."
    )


@contextmanager
def open_text(path: StrPath) -> Iterator[IO[str]]:
    """The text of a local file, with any kind of line break as a newline and a wrong byte as a surrogate."""
    encoding = encoding_of(path, content_head(path, JUDGED_BYTES)).replace("utf_8", "utf_8_sig")
    with open_bytes(path) as content, io.TextIOWrapper(content, encoding, "surrogateescape") as text:
        try:
            yield text
        except UnicodeError:
            raise not_text(path) from None


def read_lines(path: StrPath, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without its line break."""
    number = 0
    with open_text(path) as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, limit), ""), 1):
                if len(line) == limit:
                    raise bad_line(path, number, f"it is over {limit:,} characters long. Check the format")
                if "\0" in line or (not line.isascii() and _SURROGATE.search(line)):
                    raise bad_line(
                        path, number, "it is not UTF-8 text. Check the format, or save it as UTF-8"
                    )
                yield number, line.rstrip("\n")
        except DAMAGE as error:
            raise bad_line(path, number + 1, f"the file is damaged or cut ({error}). Copy it again") from None
    if lacks_bgzf_end(path):
        raise bad_line(path, number + 1, "the file lacks its end marker, so it is cut short. Copy it again")


def bad_line(path: StrPath, number: int, problem: object) -> InputError:
    return InputError(f"{path}: line {number:,}: {problem}.")
