import socket
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from typing import Self

from . import _retry, _wire
from ._errors import APIConnectionError, APIError, EventailError
from ._sse import Frame, read_frames
from ._transport import NETWORK_ERRORS, Transport
from .types import EventT

# Three missed heartbeats.
IDLE_TIMEOUT = 45.0
# Keeps the clients that one server has lost from all coming back together.
RECONNECT_JITTER = 1.0


class Stream(Iterator[EventT]):
    """Yields events as they are recorded, and reconnects with no gap or repeat until it is closed.

    It opens on entering a `with` block, or else at the first read. A refusal, such as a revoked key or an expired
    cursor, is raised and ends it. So is an outage before it first opens, which is more likely a wrong URL.
    """

    cursor: str | None
    """Resumes after the last event yielded, here or in the feed. Each heartbeat moves it on too."""

    def __init__(
        self, transport: Transport, path: str, query: Mapping[str, object], cursor: str | None, idle_timeout: float
    ) -> None:
        self.cursor = cursor
        self._transport = transport
        self._plain_target = path + _wire.query_string(query)
        self._checkpointed_target = path + _wire.query_string({**query, "checkpoints": "true"})
        self._idle_timeout = idle_timeout
        self._opened = False
        self._asked_pause = 0.0
        self._closed = threading.Event()
        self._socket: socket.socket | None = None
        self._reading = threading.Lock()
        self._frames = self._follow()

    def __enter__(self) -> Self:
        if not self._opened:
            self._advance()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __next__(self) -> EventT:
        while frame := self._advance():
            event = self._event_in(frame)
            self.cursor = frame.id or self.cursor
            if event:
                return event
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration. Another thread or a signal handler may call it."""
        self._closed.set()
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        # A read in progress is woken by the shutdown, and cleans up by itself.
        if self._reading.acquire(blocking=False):
            self._frames.close()
            self._reading.release()

    def _event_in(self, frame: Frame) -> EventT | None:
        """Returns None for a control frame.

        A name doesn't tell them apart, since the service's own events are called eventail.* too and a later server
        may add control frames. An event's data repeats the frame's id.
        """
        if not frame.id or not frame.data.startswith(b"{"):
            return None
        event: EventT = _wire.decode(frame.data, self._transport.parse_float)
        return event if event.get("id") == frame.id else None

    def _advance(self) -> Frame | None:
        with self._reading:
            frame = next(self._frames, None)
            if self._closed.is_set():
                self._frames.close()
                return None
            return frame

    def _follow(self) -> Generator[Frame, None, None]:
        failures = 0
        while not self._closed.is_set():
            try:
                with closing(self._read_with_checkpoints()) as frames:
                    for frame in frames:
                        failures = 0
                        yield frame
            except EventailError as error:
                if self._closed.is_set():
                    return
                if not _retry.is_transient(error) or (not self._opened and failures >= self._transport.max_retries):
                    raise
                jitter = RECONNECT_JITTER if self._opened else 0
                _retry.wait_out(failures, error, self._closed, at_least=self._asked_pause, jitter=jitter)
                self._asked_pause = 0
                failures += 1

    def _read_with_checkpoints(self) -> Generator[Frame, None, None]:
        """Asks for checkpoints, and does without them on a server that is too old to know the key."""
        try:
            yield from self._read_connection(self._checkpointed_target)
        except APIError as error:
            if error.status != 400 or "checkpoints" not in error.message:
                raise
            yield from self._read_connection(self._plain_target)

    def _read_connection(self, target: str) -> Generator[Frame, None, None]:
        """Yields one connection's frames, then raises why it ended."""
        headers = {"Accept": "text/event-stream"} | ({"Last-Event-ID": self.cursor} if self.cursor else {})
        try:
            with closing(self._transport.pool.new()) as connection:
                connection.connect()
                self._socket = connection.sock
                connection.sock.settimeout(self._idle_timeout)
                if self._closed.is_set():
                    return
                with self._transport.send(connection, "GET", target, None, headers) as response:
                    for frame in read_frames(response):
                        if frame.name == "stream-open":
                            # An execution's stream opens with no id.
                            self._opened, self.cursor = True, frame.id or self.cursor
                        elif frame.name in ("stream-overflow", "server-shutdown"):
                            self._asked_pause = frame.retry
                            raise APIConnectionError(f"the server ended the stream with {frame.name}")
                        yield frame
        except NETWORK_ERRORS as error:
            raise self._transport.unreachable(error) from error
        raise APIConnectionError("the stream ended")
