from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import Unpack, cast

from ._transport import Transport
from ._wire import fields, given, owner, path
from .types import Delivery, DeliveryStatus, Queued, Recovering, Subscription, SubscriptionSettings, TestSend, Time


class Subscriptions:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self,
        *,
        principal_id: str | EllipsisType = ...,
        idempotency_key: str | None = None,
        **settings: Unpack[SubscriptionSettings],
    ) -> Subscription:
        """Needs `events`. With no `url` and `secret`, the subscription is a saved selection for the feed.

        `principal_id` owns it: by default the key's own principal, or through `Client.organization` the tenant's admin.
        """
        body = given(**settings) | owner(principal_id)
        return cast(Subscription, self._transport.post_once(path("subscriptions"), body, idempotency_key))

    def list(self, *, page_size: int | None = None) -> Iterator[Subscription]:
        return self._transport.paginate(path("subscriptions"), "subscriptions", limit=page_size)

    def get(self, subscription_id: str) -> Subscription:
        return cast(Subscription, self._transport.request("GET", path("subscriptions", subscription_id)))

    def update(
        self, subscription_id: str, *, if_match: str | None = None, **settings: Unpack[SubscriptionSettings]
    ) -> Subscription:
        """Changes only the settings given. None clears one."""
        route = path("subscriptions", subscription_id)
        return cast(Subscription, self._transport.request("PATCH", route, given(**settings), if_match=if_match))

    def disable(self, subscription_id: str, *, if_match: str | None = None) -> None:
        """Stops sending, and keeps the record and its history. `update(id, active=True)` resumes."""
        self._transport.request("DELETE", path("subscriptions", subscription_id), if_match=if_match, repeatable=True)

    def purge(self, subscription_id: str, *, if_match: str | None = None) -> None:
        """Forgets it and its history for good, and frees its place."""
        route = path("subscriptions", subscription_id)
        self._transport.request("DELETE", route, query={"purge": "true"}, if_match=if_match)

    def rotate_secret(
        self,
        subscription_id: str,
        secret: str,
        *,
        overlap_seconds: int | None = None,
        if_match: str | None = None,
        idempotency_key: str | None = None,
    ) -> Subscription:
        """Signs with a new secret, and with the old one too for `overlap_seconds`."""
        route = path("subscriptions", subscription_id, "secret")
        body = fields(secret=secret, overlap_seconds=overlap_seconds)
        return cast(Subscription, self._transport.post_once(route, body, idempotency_key, if_match=if_match))

    def deliveries(
        self,
        subscription_id: str,
        *,
        status: DeliveryStatus | Sequence[DeliveryStatus] | None = None,
        page_size: int | None = None,
    ) -> Iterator[Delivery]:
        """Yields deliveries, newest first."""
        route = path("subscriptions", subscription_id, "deliveries")
        return self._transport.paginate(route, "deliveries", status=status, limit=page_size)

    def redeliver(self, subscription_id: str, event_id: str, *, idempotency_key: str | None = None) -> Queued:
        route = path("subscriptions", subscription_id, "redeliver", event_id)
        return cast(Queued, self._transport.post_once(route, None, idempotency_key))

    def recover(self, subscription_id: str, *, since: Time, idempotency_key: str | None = None) -> Recovering:
        """Sends, in the background, each matching event from `since` on that has no successful delivery."""
        route = path("subscriptions", subscription_id, "recover")
        return cast(Recovering, self._transport.post_once(route, {"since": since}, idempotency_key))

    def test(self, subscription_id: str, *, idempotency_key: str | None = None) -> TestSend:
        """Sends a `webhook.test` event to this subscription alone."""
        route = path("subscriptions", subscription_id, "test")
        return cast(TestSend, self._transport.post_once(route, None, idempotency_key))
