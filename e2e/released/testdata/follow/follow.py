"""Prints the id of each event of the stream, or of the execution that its argument names."""

import sys

import eventail

with eventail.Client() as client:
    stream = client.executions.stream(sys.argv[1]) if len(sys.argv) > 1 else client.events.stream()
    for event in stream:
        print(event["id"], flush=True)
