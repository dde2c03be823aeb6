import json
from collections.abc import Callable
from email.message import Message
from typing import Any

import pytest
from servers import SDK, SECRET, Scripted

import eventail

FILE = json.loads((SDK.parent / "testdata" / "webhook-vectors.json").read_bytes())
assert FILE["vectors"]
assert FILE["badSecrets"]


def repeated_in_a_message(headers: dict[str, str]) -> Message:
    message = Message()
    for name, value in [*headers.items()] * 2:
        message[name] = value
    return message


SHAPES: dict[str, Callable[[dict[str, str]], object]] = {
    "dict": lambda headers: headers,
    "http.server": repeated_in_a_message,
    "among WSGI's other values": lambda headers: {**headers, "wsgi.version": (1, 0), "wsgi.input": object()},
    "ASGI": lambda headers: [(name.encode(), value.encode()) for name, value in headers.items()],
    "multiValueHeaders": lambda headers: {name: [value, value] for name, value in headers.items()},
    "split at commas": lambda headers: {name: value.split(",") for name, value in headers.items()},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("vector", FILE["vectors"], ids=lambda vector: vector["name"])
def test_vector(vector: dict[str, Any], shape: str) -> None:
    def outcome(verify: Callable[..., object], body: object, now: float) -> object:
        try:
            return verify(body, SHAPES[shape](vector["headers"]), vector["secrets"], now=now)
        except eventail.VerificationError as error:
            return error.reason

    one = outcome(eventail.verify, vector["body"].encode(), vector["now"])
    all_of_them = outcome(eventail.verify_batch, memoryview(vector["body"].encode()), vector["now"] + 0.999)
    if vector["want"] != "ok":
        assert one == all_of_them == vector["want"]
    elif "batch" in vector:
        assert (one, all_of_them) == ("unexpected_batch", [json.loads(event) for event in vector["batch"]])
    else:
        assert [one] == all_of_them == [json.loads(vector["body"])]


@pytest.mark.parametrize("secret", [None, "", "whsec_", [], [SECRET, ""]])
def test_an_empty_secret_is_refused(secret: Any) -> None:
    with pytest.raises(ValueError, match="empty"):
        eventail.Verifier(secret)


@pytest.mark.parametrize("secret", FILE["badSecrets"])
def test_a_secret_that_the_server_refuses_is_refused(secret: str) -> None:
    with pytest.raises(ValueError, match="base64"):
        eventail.Verifier(secret)


def test_a_secret_in_bytes_is_refused() -> None:
    with pytest.raises(TypeError, match="as str"):
        eventail.Verifier(SECRET.encode())  # type: ignore[arg-type]


def test_a_lambda_event_may_have_no_headers() -> None:
    with pytest.raises(eventail.VerificationError, match="lacks"):
        eventail.verify(b"{}", None, SECRET)


def test_real_deliveries_verify(client: eventail.Client, scripted: Scripted) -> None:
    def received(secret: str = SECRET) -> eventail.Event:
        request = scripted.requests.get(timeout=30)
        return eventail.verify(request.body, request.headers, secret)

    missed = client.events.publish("job.missed")
    subscription = client.subscriptions.create(events=["job.*"], url=scripted.url, secret=SECRET)["id"]
    client.subscriptions.recover(subscription, since=missed["recordedAt"])
    assert received() == missed
    while not (deliveries := list(client.subscriptions.deliveries(subscription, status="succeeded"))):
        pass
    assert deliveries[0]["eventId"] == missed["id"]

    client.subscriptions.rotate_secret(subscription, "the-next-plain-secret", overlap_seconds=60)
    client.events.redeliver(missed["id"], subscription)
    assert received() == missed
    client.subscriptions.redeliver(subscription, missed["id"])
    assert received("the-next-plain-secret") == missed
    sent = client.subscriptions.test(subscription)
    assert received()["id"] == sent["eventId"]
    client.subscriptions.disable(subscription)


def test_a_filtered_batch_verifies_and_the_options_can_be_cleared(client: eventail.Client, scripted: Scripted) -> None:
    def options(record: eventail.types.Subscription) -> list[object]:
        return [record.get(name) for name in ("filter", "headerNames", "ordered", "maxBatch")]

    created = client.subscriptions.create(
        events=["*"],
        url=scripted.url,
        secret=SECRET,
        filter="data > 1",
        headers={"X-Team": "billing"},
        ordered=True,
        max_batch=10,
    )
    assert options(created) == ["data > 1", ["X-Team"], True, 10]

    first, _, last = client.events.publish_batch({"type": "a", "data": n} for n in (2, 1, 3))
    request = scripted.requests.get(timeout=30)
    assert eventail.verify_batch(request.body, request.headers, SECRET) == [first, last]
    assert request.headers["X-Team"] == "billing"

    cleared = client.subscriptions.update(created["id"], active=False, filter=None, headers=None, max_batch=None)
    assert options(cleared) == [None, None, True, None]
