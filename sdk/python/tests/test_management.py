import pytest
from servers import ADMIN_KEY, Server

import eventail


def test_subscriptions(client: eventail.Client) -> None:
    first = client.subscriptions.create(events=["a"], namespace_prefix="acme/", description="Kept")["id"]
    second = client.subscriptions.create(events=["b"])["id"]
    assert {record["id"] for record in client.subscriptions.list(page_size=1)} == {first, second}

    wanted, _ = client.events.publish_batch([{"type": "b"}, {"type": "c"}])
    assert list(client.events.iterate(subscription=second)) == [wanted]

    updated = client.subscriptions.update(first, namespace_prefix=None, workflows=["w"])
    assert (updated.get("namespacePrefix"), updated["workflows"], updated["description"]) == (None, ["w"], "Kept")
    client.subscriptions.disable(first)
    assert not client.subscriptions.get(first)["active"]


def test_principals_and_keys(server: Server, client: eventail.Client) -> None:
    principal = client.principals.put("portal", permissions=["events:read"], namespace_prefix="acme/")
    assert client.principals.get("portal") == principal
    issued = client.keys.create("portal")
    assert [key["id"] for key in client.keys.list("portal")] == [issued["id"]]

    with eventail.Client(server.url, issued["key"]) as portal:
        assert portal.me()["namespacePrefix"] == "acme/"
        assert portal.events.create_stream_token()["token"]
        client.keys.revoke("portal", issued["id"])
        with pytest.raises(eventail.APIError, match="401"):
            portal.me()

    client.principals.delete("portal")
    assert [record["id"] for record in client.principals.list()] == ["admin"]


def test_limits_and_purge(server: Server, client: eventail.Client) -> None:
    own = client.me()["organization"]
    with eventail.Client(server.url, ADMIN_KEY) as platform:
        record = platform.organizations.put(own, name="Acme", limits={"subscriptions": 1})
        assert [record] == [platform.organizations.get(own)] == list(platform.organizations.list(prefix=own))
    assert client.organizations.current()["limits"] == {"subscriptions": 1}

    client.principals.put("p", permissions=[], limits={"streams": 0, "eventsPerSecond": 5})
    assert client.principals.put("p", permissions=[], limits={"eventsPerSecond": None})["limits"] == {"streams": 0}

    subscription = client.subscriptions.create(events=["*"])
    with pytest.raises(eventail.APIError, match="409"):
        client.subscriptions.create(events=["*"])
    client.subscriptions.purge(subscription["id"])
    client.subscriptions.create(events=["*"])


def test_the_catalog_checks_what_is_published(client: eventail.Client) -> None:
    schema = {"properties": {"n": {"maximum": 9007199254740993}}}
    paid = client.event_types.put("a.paid", description="Paid.", status="deprecated", schema=schema)
    assert (paid["description"], paid["status"], paid["schema"]) == ("Paid.", "deprecated", schema)
    assert client.event_types.get("a.paid") == paid
    with pytest.raises(eventail.APIError, match=r"data\.n: must be at most"):
        client.events.publish("a.paid", {"n": 9007199254740994})

    bare = client.event_types.put("b")
    assert (bare["status"], bare["schema"]) == ("active", None)
    first, second, third, *_ = client.event_types.list(page_size=1)
    assert (first, second, third["builtIn"]) == (paid, bare, True)

    client.organizations.update(strict_event_types=True)
    assert client.organizations.current() == {"id": client.me()["organization"], "strictEventTypes": True}
    with pytest.raises(eventail.APIError, match="not in the catalog"):
        client.events.publish("c")
    assert not client.organizations.update(strict_event_types=False)["strictEventTypes"]
