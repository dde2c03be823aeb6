import inspect
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from . import _retry
from ._consumers import Consumers
from ._errors import APIError, CursorExpiredError, EventailError
from .types import EventT, FeedPage

LONGEST_POLL = 20
# Bounds the work that a crash repeats, without a write for each event.
CHECKPOINT_EVERY = 1.0

T = TypeVar("T")


class Consumption(Generic[EventT]):
    """One run of `events.consume`."""

    def __init__(
        self, consumers: Consumers, name: str, stop: threading.Event, *, follow: bool, include_erased: bool
    ) -> None:
        self._consumers = consumers
        self._name = name
        self._follow = follow
        self._include_erased = include_erased
        self._stop = stop
        self._handled: str | None = None
        self._stored: str | None = None

    def start(self, first_cursor: Callable[[], str | None]) -> None:
        try:
            self._handled = self._stored = self._consumers.get(self._name)["cursor"]
        except APIError as error:
            if error.status != 404:
                raise
            # Stored at once, or a run after a crash would start at a later "now".
            self._handled = first_cursor()
            self._store()

    def run(self, fetch: Callable[[str | None], FeedPage[EventT]], handler: Callable[[EventT], object]) -> None:
        try:
            while page := self._persist(lambda: fetch(self._handled)):
                self._handle_page(page, handler)
                if not (page["has_more"] or self._follow):
                    break
        except BaseException:
            with suppress(EventailError):  # The first error says more.
                self._store()
            raise
        self._store()

    def _handle_page(self, page: FeedPage[EventT], handler: Callable[[EventT], object]) -> None:
        checkpoint = time.monotonic()
        for event in page["events"]:
            if time.monotonic() - checkpoint >= CHECKPOINT_EVERY:
                self._persist(self._store)
                checkpoint = time.monotonic()
            if self._stop.is_set():
                return
            event_id = event["id"]
            if self._include_erased or not event.get("erased"):
                _call(handler, event)
            self._handled = event_id
        # An empty page's cursor is stored too: it is newer, which keeps an idle consumer from expiring.
        self._handled = page["next_cursor"]
        self._persist(self._store)

    def _store(self) -> None:
        if self._handled and self._handled != self._stored:
            # The next read decides: one of the oldest ids may expire while its page is being handled, but the
            # page's cursor lasts longer.
            with suppress(CursorExpiredError):
                self._consumers.put(self._name, self._handled)
            self._stored = self._handled

    def _persist(self, request: Callable[[], T]) -> T | None:
        """Repeats a request for as long as an outage lasts, if the loop follows the feed. None means it was stopped."""
        failures = 0
        while not self._stop.is_set():
            try:
                return request()
            except EventailError as error:
                if not (self._follow and _retry.is_transient(error)):
                    raise
                _retry.wait_out(failures, error, self._stop)
                failures += 1
        return None


def _call(handler: Callable[[T], object], event: T) -> None:
    if inspect.iscoroutine(unstarted := handler(event)):
        unstarted.close()
        raise TypeError("the handler must not be async: nothing would await it, and its events would be lost")
