from collections.abc import Iterator
from typing import cast

from ._transport import Transport
from ._wire import fields, given, path
from .types import EventType, JSONSchema, TypeStatus


class EventTypes:
    """The organization's catalog."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def put(
        self,
        event_type: str,
        *,
        description: str | None = None,
        status: TypeStatus | None = None,
        schema: JSONSchema | None = None,
        example: object = ...,
        internal: bool | None = None,
        if_match: str | None = None,
        create_only: bool = False,
    ) -> EventType:
        """Adds an event type, or replaces its whole definition. By default it is active and has no schema.

        `example` is data that satisfies the schema, which the portal shows. Tenants don't see an `internal` type.
        """
        body = fields(description=description, status=status, schema=schema, internal=internal) | given(example=example)
        route = path("event-types", event_type)
        return cast(EventType, self._transport.request("PUT", route, body, if_match=if_match, create_only=create_only))

    def list(self, *, page_size: int | None = None) -> Iterator[EventType]:
        """Yields the catalog, built-in types included, in the order of the names."""
        return self._transport.paginate(path("event-types"), "eventTypes", limit=page_size)

    def get(self, event_type: str) -> EventType:
        return cast(EventType, self._transport.request("GET", path("event-types", event_type)))
