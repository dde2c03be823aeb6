"""Publish, poll, stream and verify Eventail's events. Start with `Client`, or with `verify` in a webhook receiver."""

from . import types
from ._client import Client
from ._conditions import with_etag
from ._errors import APIConnectionError, APIError, CursorExpiredError, EventailError, VerificationError
from ._feed import Feed
from ._stream import Stream
from ._version import __version__
from ._webhooks import Verifier, verify, verify_batch
from .types import Envelope, ErasedEvent, Event, NewEvent

__all__ = [
    "APIConnectionError",
    "APIError",
    "Client",
    "CursorExpiredError",
    "Envelope",
    "ErasedEvent",
    "Event",
    "EventailError",
    "Feed",
    "NewEvent",
    "Stream",
    "VerificationError",
    "Verifier",
    "__version__",
    "types",
    "verify",
    "verify_batch",
    "with_etag",
]
