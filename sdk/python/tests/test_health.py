import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from servers import ADMIN_KEY, SECRET, Answer, Scripted, Server

import eventail
from eventail.types import RecoveryProgress


@pytest.fixture
def platform(tmp_path: Path) -> Iterator[eventail.Client]:
    """The admin of a server on which a failed delivery stays pending."""
    server = Server(tmp_path, "--retry-schedule", "1h")
    with eventail.Client(server.url, ADMIN_KEY) as client:
        yield client
    server.stop()


def test_a_blocked_subscription_is_found_and_explained(platform: eventail.Client, scripted: Scripted) -> None:
    platform.organizations.put("acme")
    client, url = platform.organization("acme"), scripted.url + "/hook"
    subscriptions = client.subscriptions
    scripted.answers = [Answer(), Answer(502)]
    off = subscriptions.create(url=url, secret=SECRET, events=["*"], active=False, description="Billing, EU")
    sub = subscriptions.create(url=url, secret=SECRET, events=["job.*"], ordered=True)["id"]
    accepted, refused, behind = (client.events.publish(f"job.{name}") for name in ("started", "failed", "done"))
    while subscriptions.get(sub)["health"]["state"] != "blocked" or not subscriptions.stats(sub)["attempts"]["failed"]:
        time.sleep(0.02)
    while not subscriptions.stats(sub)["backlog"].get("blockedOn"):
        time.sleep(0.02)

    blocked = subscriptions.get(sub)
    assert "502" in blocked["health"]["lastError"]
    assert list(subscriptions.list(order="health", principal_id="admin", page_size=1)) == [blocked, off]
    assert list(subscriptions.list(health=["blocked", "failing"])) == [blocked]
    assert list(subscriptions.list(q="billing, eu")) == [off]
    assert not list(subscriptions.list(principal_id="nobody"))
    assert list(platform.subscriptions.unhealthy_in_tenants()) == [{"organization": "acme", **blocked}]

    created = datetime.fromisoformat(blocked["createdAt"])
    stats = subscriptions.stats(sub, since=created)
    assert stats["attempts"] == {"succeeded": 1, "failed": 1}
    assert (stats["backlog"]["events"], stats["backlog"]["blockedOn"]) == (2, refused["id"])
    assert not subscriptions.stats(sub, until=created - timedelta(hours=1))["attempts"]["failed"]

    explanation = subscriptions.explain(sub, behind["id"])
    assert (explanation["outcome"], explanation["blockedOn"]) == ("waiting", refused["id"])
    assert client.events.get(behind["id"])["waiting"] == [explanation]
    for found, event in [
        (subscriptions.deliveries(sub, until=refused["recordedAt"]), accepted),
        (subscriptions.deliveries(sub, since=refused["recordedAt"]), refused),
        (subscriptions.deliveries(sub, types="*.started"), accepted),
    ]:
        assert [(d["eventId"], d["lastAttempt"]["url"]) for d in found] == [(event["id"], url)]


def test_a_recovery_is_counted_started_and_awaited(client: eventail.Client, scripted: Scripted) -> None:
    subscriptions = client.subscriptions
    since, second, until = (client.events.publish("missed")["recordedAt"] for _ in range(3))
    sub = subscriptions.create(url=scripted.url, secret=SECRET, events=["*"])["id"]
    assert subscriptions.count_missed(sub, since=second)["events"] == 2
    assert subscriptions.count_missed(sub, since=since, until=second)["events"] == 1
    with pytest.raises(ValueError, match="until is blank"):
        subscriptions.recover(sub, since=since, until="")
    assert not list(subscriptions.recoveries(sub))

    recovery = subscriptions.recover(sub, since=since, until=until)["id"]
    done = subscriptions.wait_for_recovery(sub, recovery)
    assert (done["status"], done["events"], done["succeeded"], len(scripted.seen())) == ("done", 2, 2, 2)
    assert [record["id"] for record in subscriptions.recoveries(sub)] == [recovery]

    slow = subscriptions.create(url=scripted.url, secret=SECRET, events=["*"], rate_limit=0.01)["id"]
    recovery = subscriptions.recover(slow, since=since)["id"]
    seen: list[RecoveryProgress] = []
    with pytest.raises(TimeoutError):
        subscriptions.wait_for_recovery(slow, recovery, on_progress=seen.append, timeout=0)
    assert [(progress["status"], progress["events"]) for progress in seen] == [("running", 3)]
    subscriptions.disable(slow)
    assert subscriptions.wait_for_recovery(slow, recovery)["status"] == "stopped"


def test_the_feed_is_searched_in_both_directions(client: eventail.Client) -> None:
    notes = ["a, b", "c", "A, B", "c", "a, b"]
    events = [client.events.publish("t", {"n": n, "note": note}) for n, note in enumerate(notes)]
    cases: list[tuple[dict[str, Any], list[eventail.Event]]] = [
        ({}, events),
        ({"since": events[1]["recordedAt"], "until": events[4]["recordedAt"]}, events[1:4]),
        ({"before": events[3]["id"]}, events[:3]),
        ({"q": "a, b", "filter": "data.n > 0"}, events[2::2]),
    ]
    for query, want in cases:
        assert list(client.events.iterate(page_size=1, **query)) == want
        assert list(client.events.backwards(page_size=2, **query)) == want[::-1]
    with pytest.raises(ValueError, match="filter is blank"):
        client.events.page(filter="")
    with pytest.raises(TypeError, match="no until"):
        client.events.consume("job", print, until=events[0]["recordedAt"])  # type: ignore[call-arg]


def test_an_admin_lists_everyones_consumers(server: Server, client: eventail.Client) -> None:
    read, _ = client.events.publish_batch([{"type": "a"}, {"type": "b"}])
    client.principals.put("reader", permissions=["events:read"])
    with eventail.Client(server.url, client.keys.create("reader")["key"]) as reader:
        reader.consumers.put("job", read["id"])
    assert not list(client.consumers.list())
    assert [(c["principalId"], c["lag"]["events"]) for c in client.consumers.list(all=True)] == [("reader", 1)]
