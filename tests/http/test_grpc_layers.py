"""gRPC's two layers, with no server: HTTP/2 against unruly callers, and Protocol Buffers."""

import asyncio
import random
import struct

import h2.connection
import h2.events
import numpy as np
import pytest
from h2.settings import SettingCodes
from tritonclient.grpc import service_pb2 as pb

from opwire import OpwireError
from opwire_service.config.limits import Limits
from opwire_service.transports.grpc import protobuf, schema
from tests.fuzz.decoders import decode, grpc_seeds
from tests.support.socketless import GRPC_HEADERS, GrpcLink, http2_frame

SETTINGS, PING, GOAWAY = 4, 6, 7


class Caller(h2.connection.H2Connection):
    def __init__(self, answer=None):
        async def echo(body):
            return body

        super().__init__()
        self.link = GrpcLink(answer or echo)
        self.initiate_connection()

    def call(self, body=b"x"):
        self.send_headers(number := self.get_next_available_stream_id(), GRPC_HEADERS)
        self.send_data(number, body, end_stream=True)
        return number

    async def exchange(self, more=b""):
        """Send what is due and then `more`, and give the events of what comes back."""
        await self.link.deliver(self.data_to_send() + more)
        received, self.link.sent = self.link.sent, bytearray()
        return self.receive_data(bytes(received))


def played(script):
    return lambda: asyncio.run(script())


def bodies(events):
    return [event.data for event in events if type(event) is h2.events.DataReceived]


@played
async def test_a_caller_that_says_goodbye_still_gets_its_replies():
    async def slow(body):
        await may_answer.wait()
        return body

    caller, may_answer = Caller(slow), asyncio.Event()
    caller.call(b"last")
    await caller.exchange(http2_frame(GOAWAY, bytes(8)))
    may_answer.set()
    events = await caller.exchange()
    assert bodies(events) == [b"last"]
    assert type(events[-1]) is h2.events.ConnectionTerminated


@played
async def test_a_callers_settings_take_no_memory():
    caller = Caller()
    caller.update_settings({SettingCodes.HEADER_TABLE_SIZE: 1 << 30})
    await caller.exchange()
    frames = caller.link.stream._frames
    assert frames.encoder.header_table_size == 4096
    for size in 100, 0, 4096, 0:
        caller.update_settings({SettingCodes.HEADER_TABLE_SIZE: size})
        caller.call()
        assert bodies(await caller.exchange()) == [b"x"]
    unknown = b"".join(struct.pack(">HI", key, 1) for key in range(100, 1100))
    await caller.link.deliver(http2_frame(SETTINGS, unknown))
    assert len(frames.remote_settings) <= len(SettingCodes)


@played
async def test_calls_that_are_reset_leave_nothing_behind_and_others_get_turns():
    caller = Caller()
    for _ in range(600):
        caller.reset_stream(caller.call())
    caller.call(b"kept")
    caller.link.stream.data_received(caller.data_to_send())
    assert caller.link.is_paused
    assert len(caller.link.server.tasks) < 64
    assert bodies(await caller.exchange())[-1] == b"kept"
    assert not caller.link.stream._calls
    assert len(caller.link.stream._frames._closed_streams) <= 512


@played
async def test_a_caller_that_does_not_read_is_not_read_from():
    await (caller := Caller()).exchange()
    caller.link.stream.pause_writing()
    caller.link.stream.data_received(http2_frame(PING, bytes(8)) * 100)
    assert (caller.link.is_paused, caller.link.sent) == (True, b"")
    caller.link.stream.resume_writing()
    assert len(await caller.exchange()) == 100


def test_damaged_frames_and_messages_are_never_a_bug():
    rng = random.Random(0)
    for seed in [*grpc_seeds()] * 100:
        damaged = bytearray(seed)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(2, len(seed))] = rng.choice([0, 1, 3, 8, rng.randrange(256)])
        try:
            decode(bytes(damaged))
        except OpwireError as error:
            assert error.code != "internal"  # noqa: PT017


def fill(message, kind, rng):
    """Give random values to some of the fields that opwire knows."""

    def scalar(name):
        if name in ("string", "bytes"):
            text = "".join(rng.choices("aé日😀\0", k=rng.choice([1, 2, 90])))
            return text if name == "string" else text.encode()
        if (dtype := np.dtype(name)).kind in "iu":
            return rng.randint(np.iinfo(dtype).min, np.iinfo(dtype).max) >> rng.randrange(64)
        return rng.random() < 0.5 if dtype.kind == "b" else rng.randint(-999, 999) / 8

    for name, (_, inner, is_repeated) in kind.by_name.items():
        field = getattr(message, name)
        for _ in range(rng.choice([0, 1, 3])):
            if name == "parameters":
                fill(field[rng.choice("abc")], inner.by_name["value"].kind, rng)
            elif isinstance(inner, protobuf.Message):
                fill(field.add() if is_repeated else field, inner, rng)
            elif isinstance(inner, np.dtype):
                field.extend([scalar(inner) for _ in range(rng.choice([1, 30]))])
            elif is_repeated:
                field.append(scalar(inner))
            else:
                setattr(message, name, scalar(inner))
    return message


def plain(value, key=""):
    """What the reader gave, in the form that the library's constructors take."""
    if key == "parameters":  # The last entry for a key counts, and so does the last choice.
        return {each["key"]: dict([*each.get("value", {}).items()][-1:]) for each in value}
    if isinstance(value, dict):
        return {name: plain(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [*map(plain, value)]
    if isinstance(value, memoryview):
        return bytes(value)
    return value.tolist() if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize(
    ("kind", "library"),
    [
        (schema.INFER_REQUEST, pb.ModelInferRequest),
        (schema.INFER_REPLY, pb.ModelInferResponse),
        (schema.METADATA, pb.ModelMetadataResponse),
        (schema.STATISTICS, pb.ModelStatisticsResponse),
        (schema.INDEX, pb.RepositoryIndexResponse),
    ],
)
def test_messages_agree_with_the_protobuf_library(kind, library):
    rng = random.Random(1)
    for _ in range(25):
        # Two messages in a row are one message, into which both are merged.
        data = b"".join(fill(library(), kind, rng).SerializeToString() for _ in range(2))
        read = plain(protobuf.Reader(Limits(), lambda size: None).read(kind, memoryview(data)))
        assert library(**read) == library.FromString(data)
        if kind is not schema.INFER_REQUEST:
            assert library.FromString(b"".join(protobuf.write(kind, read))) == library(**read)
