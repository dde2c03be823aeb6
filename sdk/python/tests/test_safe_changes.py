from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import pytest
from servers import SECRET, Answer, LossyProxy, Scripted, Server

import eventail

EVENT = b'id: evt_1\nevent: eventail.delivery.failed\ndata: {"id":"evt_1"}\n\n'


@pytest.fixture
def proxy(server: Server, pauses: list[float]) -> Iterator[LossyProxy]:
    with LossyProxy(server.url) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def proxied(proxy: LossyProxy, key: str) -> Iterator[eventail.Client]:
    with eventail.Client(proxy.url, key) as client:
        yield client


def test_a_call_whose_answer_is_lost_is_retried_under_one_key_and_acts_once(
    proxy: LossyProxy, proxied: eventail.Client, scripted: Scripted
) -> None:
    subscriptions = proxied.subscriptions
    created = subscriptions.create(events=["a"], url=scripted.url, secret=SECRET)
    assert list(subscriptions.list()) == [created]
    event = proxied.events.publish("b", execution_id="run/1", idempotency_key=" ")
    assert list(proxied.executions.events("run/1")) == [event]

    publish: Callable[..., object] = proxied.events.publish
    for text, untyped in [("4711", 4711), ("raw", b"raw")]:
        assert publish("b", idempotency_key=text) == publish("b", idempotency_key=untyped)

    wanted = proxied.events.publish("a")
    calls: list[Callable[..., object]] = [
        partial(subscriptions.create, events=["a"]),
        partial(subscriptions.rotate_secret, created["id"], SECRET),
        partial(subscriptions.test, created["id"]),
        partial(subscriptions.redeliver, created["id"], wanted["id"]),
        partial(proxied.events.redeliver, wanted["id"], created["id"]),
        partial(subscriptions.recover, created["id"], since=wanted["recordedAt"]),
    ]
    for i, call in enumerate(calls):
        earlier = list(proxy.keys)
        call()
        call(idempotency_key=f"mine-{i}")
        with pytest.raises(ValueError, match="idempotency_key is empty"):
            call(idempotency_key="")
        first, *rest = proxy.keys[len(earlier) :]
        assert first not in [None, *earlier]
        assert rest == [first, f"mine-{i}", f"mine-{i}"]
    subscriptions.disable(created["id"])


def test_a_conditional_change_whose_answer_is_lost_is_not_reported_as_refused(proxied: eventail.Client) -> None:
    with pytest.raises(eventail.APIConnectionError):
        proxied.event_types.put("a", create_only=True)
    assert proxied.event_types.get("a")["type"] == "a"


def test_a_change_with_an_old_etag_is_refused(client: eventail.Client, scripted: Scripted) -> None:
    def refused(change: Callable[..., object], **condition: object) -> None:
        with pytest.raises(eventail.APIError) as failure:
            change(**condition)
        assert (failure.value.status, failure.value.code) == (412, "precondition_failed")

    def check(read: Callable[[], object], *changes: Callable[..., object]) -> None:
        record, etag = eventail.with_etag(read)
        assert type(record) is dict
        changes[0](if_match=etag)
        for change in changes:
            refused(change, if_match=etag)
            with pytest.raises(ValueError, match="if_match is empty"):
                change(if_match="")

    first, second = client.events.publish_batch([{"type": "a"}, {"type": "a"}])
    put_principal = partial(client.principals.put, "p", permissions=[], create_only=True)
    put_consumer = partial(client.consumers.put, "c", first["id"], create_only=True)
    put_type = partial(client.event_types.put, "t", create_only=True)
    check(put_principal, partial(client.principals.put, "p", permissions=["*"]), partial(client.principals.delete, "p"))
    check(put_consumer, partial(client.consumers.put, "c", second["id"]), partial(client.consumers.delete, "c"))
    check(put_type, partial(client.event_types.put, "t", status="retired"))
    for put in (put_principal, put_consumer, put_type):
        refused(put)

    subscription = client.subscriptions.create(events=["a"], url=scripted.url, secret=SECRET)["id"]
    check(
        partial(client.subscriptions.get, subscription),
        partial(client.subscriptions.update, subscription, description="Mine"),
        partial(client.subscriptions.rotate_secret, subscription, SECRET),
        partial(client.subscriptions.disable, subscription),
    )
    check(client.organizations.current, partial(client.organizations.update, strict_event_types=True))
    client.principals.get("p")
    with pytest.raises(ValueError, match="no ETag"):
        eventail.with_etag(client.principals.list)


def test_a_key_has_a_label_and_an_expiry(client: eventail.Client) -> None:
    key = client.keys.create("admin", label="ci", expires_at=datetime(2100, 1, 1, tzinfo=UTC))["key"]
    _, listed = client.keys.list("admin")
    assert (listed["label"], listed["expiresAt"], listed["lastFour"]) == ("ci", "2100-01-01T00:00:00Z", key[-4:])


def test_an_empty_value_widens_nothing(client: eventail.Client) -> None:
    with pytest.raises(eventail.APIError, match="namespacePrefix"):
        client.principals.put("p", permissions=[], namespace_prefix="")
    with pytest.raises(eventail.APIError, match="workflows"):
        client.subscriptions.create(events=["a"], workflows=[])
    with pytest.raises(eventail.APIError, match="expiresAt"):
        client.keys.create("admin", expires_at="")


@pytest.mark.parametrize("frame", [b"event: eventail.checkpoint\ndata: {}\n", b"", b"event: unheard-of\ndata: text\n"])
def test_a_control_frames_id_is_a_cursor_and_no_event(scripted: Scripted, frame: bytes) -> None:
    opening = b"event: stream-open\ndata: {}\n\n"
    scripted.answers = [Answer(body=opening + b"id: cur_1\n" + frame + b"\n"), Answer(body=EVENT)]
    with eventail.Client(scripted.url + "/ev/", "a-key") as client, client.events.stream() as stream:
        assert next(stream).get("id") == "evt_1"
    assert [request.headers.get("Last-Event-ID") for request in scripted.seen()] == [None, "cur_1"]
    assert scripted.seen()[0].target == "/ev/v1/streams/events?checkpoints=true"


def test_a_stream_does_without_checkpoints_on_an_old_server(
    scripted: Scripted, scripted_client: eventail.Client
) -> None:
    unknown = b'{"error":{"code":"invalid_request","message":"checkpoints: unknown query parameter"}}'
    scripted.answers = [Answer(400, unknown), Answer(body=b"event: stream-open\ndata: {}\n\n" + EVENT)]
    with scripted_client.executions.stream("run") as stream:
        assert next(stream)["id"] == "evt_1"
    assert [request.target.partition("?")[2] for request in scripted.seen()] == ["checkpoints=true", ""]
