"""Reads Server-Sent Events (the HTML standard, section 9.2.6), with lines that end in LF or CRLF."""

from collections.abc import Iterator
from io import BufferedIOBase
from typing import NamedTuple

from ._errors import EventailError

# An event's data is at most 256 KiB.
MAX_FRAME_BYTES = 1 << 20


class Frame(NamedTuple):
    id: str
    name: str
    data: bytes
    retry: float = 0
    """The seconds that the server asks a client to wait before it connects again."""


def read_frames(source: BufferedIOBase) -> Iterator[Frame]:
    """Yields whole frames only: one that a drop cut short is left for the next connection to replay."""
    frame_id = name = b""
    data: list[bytes] = []
    size, retry = 0, 0.0
    while line := source.readline(MAX_FRAME_BYTES + 1):
        if size + len(line) > MAX_FRAME_BYTES:
            raise EventailError(f"a stream's frame is over {MAX_FRAME_BYTES} bytes")
        if line in (b"\n", b"\r\n"):
            if frame_id or name or data:
                yield Frame(frame_id.decode(), name.decode(), b"\n".join(data), retry)
            frame_id, name, data, size, retry = b"", b"", [], 0, 0.0
            continue
        field, _, value = line.rstrip(b"\r\n").partition(b":")
        value = value.removeprefix(b" ")
        match field:
            case b"id":
                frame_id = value
            case b"event":
                name = value
            case b"retry" if value.isdigit():
                retry = float(value) / 1000
            case b"data":
                data.append(value)
                size += len(line)
