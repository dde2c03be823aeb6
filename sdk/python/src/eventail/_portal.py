from collections.abc import Sequence
from types import EllipsisType
from typing import cast

from ._transport import Transport
from ._wire import fields, owner, path
from .types import AccessToken, PortalSettings, PortalView


class AccessTokens:
    """The short-lived keys with which a customer opens the portal, or reads from a page."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self, *, principal_id: str | EllipsisType = ..., expires_in: int | None = None, read_only: bool | None = None
    ) -> AccessToken:
        """Mints a token that lasts `expires_in` seconds, an hour by default, and no longer than this client's key.

        It reaches the events and subscriptions of `principal_id`: by default the key's own principal, or through
        `Client.organization` the tenant's admin.
        """
        body = fields(expires_in=expires_in, read_only=read_only) | owner(principal_id)
        return cast(AccessToken, self._transport.request("POST", path("access-tokens"), body))

    def revoke(self, token_id: str) -> None:
        """Ends one token, and closes its streams."""
        self._transport.request("DELETE", path("access-tokens", token_id))

    def revoke_all(self) -> None:
        """Ends every token of the organization that the key may end."""
        self._transport.request("DELETE", path("access-tokens"))


class Portal:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def get(self) -> PortalView:
        """Describes the portal for this client's key. An access token may call it, unlike `me`."""
        return cast(PortalView, self._transport.request("GET", path("portal")))

    def get_settings(self) -> PortalSettings:
        return cast(PortalSettings, self._transport.request("GET", path("portal", "settings")))

    def put_settings(
        self,
        *,
        name: str | None = None,
        logo_url: str | None = None,
        color: str | None = None,
        frame_origins: Sequence[str] | None = None,
        base_url: str | None = None,
        if_match: str | None = None,
    ) -> PortalSettings:
        """Replaces all the settings. They are the platform's, and hold for every organization."""
        body = fields(name=name, logo_url=logo_url, color=color, frame_origins=frame_origins, base_url=base_url)
        return cast(PortalSettings, self._transport.request("PUT", path("portal", "settings"), body, if_match=if_match))
