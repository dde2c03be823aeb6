"""ETags, and the headers that make a change depend on one."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

latest_etag: ContextVar[str | None] = ContextVar("latest_etag", default=None)
"""The ETag of the latest answer that this thread got."""


def with_etag(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> tuple[T, str]:
    """Calls a method that returns one principal, subscription, event type, consumer or organization, and adds its ETag.

    The ETag is no part of the record, which stays a plain dict that equals itself in a list.
    """
    latest_etag.set(None)
    record = method(*args, **kwargs)
    etag = latest_etag.get()
    if not etag:
        raise ValueError("the answer has no ETag: only one that shows a single record does, and a list doesn't")
    return record, etag


def condition_headers(if_match: str | None, create_only: bool) -> dict[str, str]:
    headers = {"If-None-Match": "*"} if create_only else {}
    if if_match is not None:
        if not if_match.strip():
            raise ValueError("if_match is empty")
        headers["If-Match"] = if_match
    return headers
