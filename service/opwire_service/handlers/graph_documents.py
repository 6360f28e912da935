"""The JSON bodies of requests about graphs. The docstrings appear on the OpenAPI page."""

from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from opwire.wire.envelope import Envelope, Names, Object
from opwire_service.answers import Encoding


class Targets(TypedDict):
    fetch: NotRequired[Names]
    keep: NotRequired[Object]


class Feeds(Targets):
    """`tensors` feeds the placeholders. Without `fetch` or `keep`, the graph's own applies.

    With `profile`, the reply also has each step's time and memory.
    """

    tensors: NotRequired[Object]
    encoding: NotRequired[Encoding]
    profile: NotRequired[bool]


class OneRun(Feeds):
    """Named `tensors`, and `ops` on them. `keep` maps a value to a resident name, or to several.

    A tensor that has the name of one of the `placeholders` feeds it.
    """

    placeholders: NotRequired[Object]
    ops: NotRequired[list[Any]]
    gradients: NotRequired[Any]


class Registration(Targets):
    """A graph with `placeholders`, which each run feeds.

    With `capture`, it keeps its refs' values as they are now, and no longer follows their names.
    With `shared`, other tenants may run it as `owner:name`. With `max_batch`, concurrent calls
    are joined along their first axis, up to that many rows.
    """

    capture: NotRequired[bool]
    shared: NotRequired[bool]
    max_batch: NotRequired[Annotated[int, Field(ge=2, le=1024)]]
    placeholders: NotRequired[Object]
    tensors: NotRequired[Object]
    ops: NotRequired[list[Any]]
    gradients: NotRequired[Any]


FEEDS, ONE_RUN, REGISTRATION = Envelope(Feeds), Envelope(OneRun), Envelope(Registration)
