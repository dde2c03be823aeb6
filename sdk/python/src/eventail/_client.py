import copy
import os
import ssl
from typing import Generic, Self, cast

from ._access import Keys, Organizations, Principals
from ._catalog import EventTypes
from ._consumers import Consumers
from ._erasures import Erasures
from ._events import Events, Executions
from ._portal import AccessTokens, Portal
from ._subscriptions import Subscriptions
from ._transport import Transport
from ._wire import ParseFloat, path
from .types import EventT, Identity


class Client(Generic[EventT]):
    """Eventail's API. Threads may share one client, which reuses its connections.

    `url` and `api_key` default to EVENTAIL_URL and EVENTAIL_API_KEY. `timeout` limits each wait on the network, in
    seconds. `parse_float=decimal.Decimal` keeps the digits of fractions. `Client[A | B]` types events as your union.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30,
        max_retries: int = 5,
        ssl_context: ssl.SSLContext | None = None,
        parse_float: ParseFloat = float,
    ) -> None:
        transport = Transport(
            _setting(url, "EVENTAIL_URL"),
            _setting(api_key, "EVENTAIL_API_KEY"),
            timeout=timeout,
            max_retries=max_retries,
            ssl_context=ssl_context,
            parse_float=parse_float,
        )
        self._bind(transport)

    def _bind(self, transport: Transport) -> None:
        self._transport = transport
        self.events: Events[EventT] = Events(self._transport)
        self.executions: Executions[EventT] = Executions(self._transport)
        self.consumers = Consumers(self._transport)
        self.subscriptions = Subscriptions(self._transport)
        self.event_types = EventTypes(self._transport)
        self.principals = Principals(self._transport)
        self.keys = Keys(self._transport)
        self.organizations = Organizations(self._transport)
        self.access_tokens = AccessTokens(self._transport)
        self.portal = Portal(self._transport)
        self.erasures = Erasures(self._transport)

    def organization(self, organization_id: str) -> Self:
        """Returns a client that makes every request in that organization, with the same key, options and connections.

        It is cheap to make for each call, and needn't be closed. The key needs the permission `organizations:act`.
        A blank id, or None, is a ValueError.
        """
        tenant = copy.copy(self)
        tenant._bind(self._transport.in_organization(organization_id))
        return tenant

    def me(self) -> Identity:
        """Describes this key's principal."""
        return cast(Identity, self._transport.request("GET", path("me")))

    def close(self) -> None:
        """Closes idle connections. Each stream has its own, and is closed by itself."""
        self._transport.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _setting(given: str | None, variable: str) -> str:
    # An empty key is an error, never a reason to act with the environment's.
    return (os.environ.get(variable, "") if given is None else given).strip()
