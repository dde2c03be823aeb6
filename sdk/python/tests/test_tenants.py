import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pytest
from servers import ADMIN_KEY, Answer, LossyProxy, Scripted, Server

import eventail


@pytest.fixture
def platform(server: Server) -> Iterator[eventail.Client]:
    """The server's first admin, who may act for tenants."""
    with eventail.Client(server.url, ADMIN_KEY) as client:
        yield client


def new_tenant(platform: eventail.Client) -> str:
    return platform.organizations.put(uuid.uuid4().hex, name="Acme")["id"]


def test_one_key_serves_each_tenant_apart_until_it_is_deleted(platform: eventail.Client) -> None:
    acme_id, other_id = new_tenant(platform), new_tenant(platform)
    acme, other = platform.organization(acme_id), platform.organization(other_id)
    paid = acme.events.publish("invoice.paid")
    sent = platform.events.publish("invoice.sent", organization=other_id)
    assert (list(acme.events.iterate()), list(other.events.iterate())) == ([paid], [sent])
    assert (acme.me()["organization"], acme.me()["homeOrganization"]) == (acme_id, "default")
    assert platform.me()["organization"] == "default"
    with acme.events.stream() as stream:
        live = acme.events.publish("live")
        assert next(stream) == live

    with pytest.raises(eventail.APIError, match="412"):
        platform.organizations.delete(acme_id, if_match='"stale"')
    erasure = platform.organizations.delete(acme_id)
    assert platform.erasures.get(erasure["id"])["organization"] == acme_id
    with pytest.raises(eventail.APIError) as refused:
        acme.me()
    assert refused.value.reason == "organization_missing"


@pytest.mark.parametrize("empty", ["", " ", None])
def test_an_empty_id_never_means_the_platform_or_its_admin(platform: eventail.Client, empty: Any) -> None:
    with pytest.raises(ValueError, match="organization"):
        platform.organization(empty)
    with pytest.raises(eventail.APIError, match="organization"):
        platform.events.publish("a", organization=empty)
    with pytest.raises(eventail.APIError, match="organization"):
        platform.events.publish_batch([{"type": "a", "organization": empty}])
    refusal = ValueError if empty is None else eventail.APIError
    with pytest.raises(refusal, match="principal"):
        platform.access_tokens.create(principal_id=empty)
    with pytest.raises(refusal, match="principal"):
        platform.subscriptions.create(events=["a"], principal_id=empty)
    with pytest.raises(ValueError, match="execution_id"):
        platform.events.create_stream_token(execution_id=empty)


@pytest.mark.usefixtures("pauses")
def test_a_mixed_batch_and_an_erasure_are_retried_under_one_key(server: Server, platform: eventail.Client) -> None:
    a, b = new_tenant(platform), new_tenant(platform)
    with LossyProxy(server.url) as proxy, eventail.Client(proxy.url, ADMIN_KEY) as lossy:
        first, second, third = lossy.events.publish_batch({"type": "a", "organization": name} for name in [a, b, a])
        assert list(platform.organization(a).events.iterate()) == [first, third]
        assert list(platform.organization(b).events.iterate()) == [second]
        assert lossy.organization(a).erasures.create(namespace_prefix="users/")["namespacePrefix"] == "users/"
        assert proxy.keys[2] is not None
        assert proxy.keys[2] == proxy.keys[3]
        proxy.shutdown()


def test_an_access_token_is_a_key_until_it_is_revoked(server: Server, platform: eventail.Client) -> None:
    acme = platform.organization(new_tenant(platform))
    acme.principals.put("team", permissions=["events:read", "subscriptions:manage"])
    owned = acme.subscriptions.create(events=["a"], principal_id="team")
    full = acme.access_tokens.create()
    assert (full["principalId"], full["portalUrl"]) == ("admin", f"{server.url}/portal/#token={full['token']}")
    narrow = acme.access_tokens.create(principal_id="team", expires_in=600, read_only=True)
    assert narrow["expiresAt"] < full["expiresAt"]

    with eventail.Client(server.url, full["token"]) as customer, eventail.Client(server.url, narrow["token"]) as viewer:
        assert [subscription["id"] for subscription in viewer.subscriptions.list()] == [owned["id"]]
        assert not viewer.portal.get()["managesSubscriptions"]
        acme.access_tokens.revoke(narrow["id"])
        with pytest.raises(eventail.APIError, match="401"):
            viewer.portal.get()
        assert customer.portal.get()["organizationName"] == "Acme"
        acme.access_tokens.revoke_all()
        with pytest.raises(eventail.APIError, match="401"):
            customer.portal.get()


def test_a_bound_stream_token_sends_only_what_its_filters_select(server: Server, platform: eventail.Client) -> None:
    acme = platform.organization(new_tenant(platform))
    token = acme.events.create_stream_token(types="job.*", namespace_prefix="prod/", execution_id=["exe_81"])
    with urlopen(f"{server.url}/v1/streams/events?token={token['token']}", timeout=30) as stream:
        acme.events.publish("other", namespace="prod/a", execution_id="exe_81")
        acme.events.publish("job.done", namespace="test/a", execution_id="exe_81")
        acme.events.publish("job.done", namespace="prod/a", execution_id="exe_82")
        wanted = acme.events.publish("job.done", namespace="prod/a", execution_id="exe_81")
        frames = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        assert [next(frames), next(frames)] == [{}, wanted]  # stream-open comes first


def test_the_platforms_catalog_and_portal_reach_its_tenants(tmp_path: Path, request: pytest.FixtureRequest) -> None:
    server = Server(tmp_path)
    request.addfinalizer(server.stop)
    with eventail.Client(server.url, ADMIN_KEY) as platform:
        _, etag = eventail.with_etag(platform.portal.get_settings)
        platform.portal.put_settings(name="Pay", frame_origins=["https://app.example.com"], if_match=etag)
        with pytest.raises(eventail.APIError, match="412"):
            platform.portal.put_settings(if_match=etag)
        platform.event_types.put("shown", example={"n": 1})
        platform.event_types.put("hidden", internal=True)
        token = platform.organization(new_tenant(platform)).access_tokens.create()
    with eventail.Client(server.url, token["token"]) as customer:
        assert customer.portal.get()["frameOrigins"] == ["https://app.example.com"]
        listed = [(t["type"], t.get("example")) for t in customer.event_types.list() if not t["builtIn"]]
        assert listed == [("shown", {"n": 1})]


def test_consume_passes_over_an_erased_event(platform: eventail.Client) -> None:
    acme = platform.organization(new_tenant(platform))
    leaked, kept = acme.events.publish_batch({"type": "a", "data": n} for n in range(2))
    acme.erasures.create(event_ids=[leaked["id"]])
    plain: list[object] = []
    every: list[object] = []
    acme.events.consume("plain", plain.append)
    acme.events.consume("every", every.append, include_erased=True)
    assert plain == [kept]
    assert every == [{**leaked, "data": None, "erased": True}, kept]


def test_wait_ends_with_the_erasure_or_its_timeout(
    scripted: Scripted, scripted_client: eventail.Client, pauses: list[float]
) -> None:
    running = Answer(body=b'{"status":"running"}')
    scripted.answers = [running, running, Answer(body=b'{"status":"done"}'), running]
    assert scripted_client.erasures.wait("era_1")["status"] == "done"
    assert pauses == [2, 2]
    with pytest.raises(TimeoutError, match="era_1"):
        scripted_client.erasures.wait("era_1", timeout=0)
