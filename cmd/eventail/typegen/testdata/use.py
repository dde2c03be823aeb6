from typing import assert_type, get_args, get_type_hints

import eventail
from events import ErasableEvent, Event, Text, Tree


def show(event: Event) -> None:
    if event["type"] == "job.completed":
        print(assert_type(event["data"]["rows"], int))
        # MISTAKE print(event["data"]["error"])
        # MISTAKE print(event["data"]["rows"] + "")
    elif event["type"] == "CertificateIssued.v2":
        print(event["data"]["serial"])
    elif event["type"] == "subscription.synced":
        print(event["data"]["plans"][0]["name"])
        # MISTAKE print(event["data"]["plans"][0]["title"])
    elif event["type"] == "payment" and event["data"]["method"] == "card":
        assert_type(event["data"]["last4"], str)
    elif event["type"] == "tree":
        assert_type(event["data"]["children"][0]["owner"]["home"], Tree | None)


def read(client: eventail.Client[Event]) -> None:
    for event in client.events.iterate():
        show(event)


def read_erasable(client: eventail.Client[ErasableEvent]) -> None:
    for event in client.events.iterate():
        if event["type"] == "job.completed":
            # MISTAKE print(event["data"]["rows"])
            if event["data"] is not None:
                assert_type(event["data"]["rows"], int)


assert get_args(get_type_hints(Text)["choice"]) == ('"]; INJECTED #\n\\', "`${INJECTED}`\u2028\a\U0001f600")
