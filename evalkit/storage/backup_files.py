"""A backup: one zstd frame with a checksum, which holds a store's pieces in MessagePack."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
import zstandard

from evalkit.domain.errors import Conflict, Invalid
from evalkit.storage.blobs import flush
from evalkit.storage.copying import Piece

_OPENING = b"evalkit backup 1\n"
_SIZE_BYTES = 4

_decode = msgspec.msgpack.Decoder(Piece).decode


def write_backup(path: Path, pieces: Iterator[Piece]) -> None:
    """The file appears only once it is whole and durable. Only its owner can read it."""
    if path.exists():
        raise Conflict(f"{path} already exists; choose another name, or delete it first")
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent}; create it first")
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=f".{path.name}.", delete=False
    ) as file:
        try:
            with compressor.stream_writer(file, closefd=False) as stream:
                stream.write(_OPENING)
                for piece in map(msgspec.msgpack.encode, pieces):
                    stream.write(len(piece).to_bytes(_SIZE_BYTES))
                    stream.write(piece)
                stream.write(bytes(_SIZE_BYTES))
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
    flush(path.parent)


def read_backup(path: Path) -> Iterator[Piece]:
    """The whole file is checked first, so that nothing damaged is ever stored."""
    try:
        for _ in _records(path):
            pass
    except (EOFError, zstandard.ZstdError):
        raise _damaged(path) from None
    return _pieces(path)


def _pieces(path: Path) -> Iterator[Piece]:
    try:
        yield from map(_decode, _records(path))
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise _damaged(path) from None


def _damaged(path: Path) -> Invalid:
    return Invalid(f"{path} is damaged, cut short or not an evalkit backup")


def _records(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file, zstandard.ZstdDecompressor().stream_reader(file) as stream:
        if stream.read(len(_OPENING)) != _OPENING:
            raise EOFError
        while size := int.from_bytes(_exactly(stream, _SIZE_BYTES)):
            yield _exactly(stream, size)
        # Reading to the end checks the checksum.
        stream.read(1)


def _exactly(stream: IO[bytes], size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
