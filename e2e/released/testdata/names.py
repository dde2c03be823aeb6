"""Prints the SDK's public names, the fields of its types, and each way to pass each parameter.

Usage: python names.py SOURCE_FOLDER
"""

import inspect
import sys
from typing import is_typeddict

sys.path.insert(0, sys.argv[1])

import eventail


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("eventail")


def describe(name: str, value: object) -> None:
    print(name)
    if is_typeddict(value):
        for field in value.__annotations__:
            print(f"{name}[{field}]")
    elif inspect.isroutine(value) and is_ours(value):
        describe_parameters(name, value)
    elif inspect.ismodule(value) or is_ours(value):
        describe_members(name, value)


def describe_members(name: str, value: object) -> None:
    for member_name, member in inspect.getmembers(value):
        is_imported = inspect.ismodule(value) and not is_ours(member)
        if not member_name.startswith("_") and not is_imported:
            describe(f"{name}.{member_name}", member)


def describe_parameters(name: str, function: object) -> None:
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            print(f"{name}({parameter.name} at {position})")
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            print(f"{name}({parameter.name}=)")
        if parameter.default is not parameter.empty:
            print(f"{name}(without {parameter.name})")


for exported in eventail.__all__:
    describe(exported, getattr(eventail, exported))
for constructor in (eventail.Client, eventail.Verifier):
    describe_parameters(constructor.__name__, constructor)
# A client gets its groups of methods when it is made. It connects only when one is called.
describe("Client", eventail.Client("http://127.0.0.1", "a-key"))
# These get their attributes when they are made.
client = eventail.Client("http://127.0.0.1", "a-key")
describe("Stream", client.events.stream())
describe("Feed", client.events.iterate())
describe("APIError", eventail.APIError(400, ""))
describe("VerificationError", eventail.VerificationError("bad_signature", ""))
