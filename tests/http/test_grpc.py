"""The Open Inference Protocol over gRPC, by the stock Triton client, grpcio and bare HTTP/2."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import zlib
from contextlib import contextmanager

import grpc
import h2.connection
import h2.events
import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
import trustme
from tritonclient.grpc import service_pb2 as pb
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import opwire
from tests.http.test_inference import AFFINE
from tests.support.case import assert_close, f32
from tests.support.scheduling import as_, long_graph, metrics, until, until_load_is
from tests.support.server import command, serving

INFER = "/inference.GRPCInferenceService/ModelInfer"
Code = grpc.StatusCode
X = {"name": "x", "datatype": "FP32", "shape": [2], "contents": {"fp32_contents": [1, 2]}}
BARE = {"name": "x", "datatype": "FP32", "shape": [2]}


@pytest.fixture(scope="module")
def stock(server):
    with triton.InferenceServerClient(server.grpc_address) as client:
        yield client


@pytest.fixture(scope="module")
def infer(server):
    """ModelInfer, from bytes to a parsed reply."""
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield channel.unary_unary(INFER, None, pb.ModelInferResponse.FromString)


def request(model="neg", **fields):
    return pb.ModelInferRequest(model_name=model, **fields).SerializeToString()


def inputs(**arrays):
    return [
        triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in arrays.items()
    ]


def workspace_of(http):
    return {"opwire-workspace": http.headers["Opwire-Workspace"]}


@contextmanager
def refused(code, words):
    with pytest.raises((InferenceServerException, grpc.RpcError), match=words) as caught:
        yield
    assert str(code) in str(caught.value)


def test_health_and_metadata(stock):
    assert stock.is_server_live()
    assert stock.is_server_ready()
    about = stock.get_server_metadata()
    assert (about.name, about.version) == ("opwire", opwire.__version__)
    asked = [("neg", ""), ("neg", "1"), ("neg", "2"), ("ng", ""), ("", "")]
    assert [stock.is_model_ready(*model) for model in asked] == [True, True, False, False, False]
    with refused(Code.UNIMPLEMENTED, "RepositoryModelLoad"):
        stock.load_model("neg")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_raw_contents_come_back_the_same(stock, dtype, shape):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    assert_close(stock.infer("identity", inputs(x=x)).as_numpy("output0"), x, 0)


@pytest.mark.parametrize(
    ("compression", "count"), [(None, 1_500_001), ("gzip", 99_999), ("deflate", 99_999)]
)
def test_large_tensors_at_any_alignment(stock, compression, count):
    cond, x = np.arange(count) % 3 == 0, np.arange(count, dtype="float64")
    given = inputs(cond=cond, x=x, y=-x)
    reply = stock.infer("select", given, compression_algorithm=compression)
    assert np.array_equal(reply.as_numpy("output0"), np.where(cond, x, -x))


@pytest.mark.parametrize("count", [0, 3, 30_000])
@pytest.mark.parametrize(
    ("dtype", "field"),
    [
        *[(dtype, "int") for dtype in ("int8", "int16", "int32")],
        *[(dtype, "uint") for dtype in ("uint8", "uint16", "uint32")],
        *[(dtype, dtype) for dtype in ("bool", "int64", "uint64")],
        ("float32", "fp32"),
        ("float64", "fp64"),
    ],
)
def test_typed_contents(infer, dtype, field, count):
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind in "iu":
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
        x = rng.integers(*ends, count, dtype) >> rng.integers(0, np.iinfo(dtype).bits, count, dtype)
        x[:2] = np.array(ends, dtype)[:count]
    else:
        x = (rng.normal(size=count) * rng.integers(0, 2, count)).astype(dtype)
    given = BARE | {"datatype": np_to_triton_dtype(x.dtype), "shape": [count]}
    given["contents"] = {f"{field}_contents": x.tolist()}
    reply = infer(request("identity", inputs=[given], id="7"))
    assert (reply.id, reply.model_name, reply.model_version) == ("7", "identity", "1")
    assert (reply.outputs[0].datatype, reply.outputs[0].shape) == (given["datatype"], [count])
    assert reply.raw_output_contents == [x.tobytes()]


def test_numbers_may_come_one_by_one_among_unknown_fields(infer):
    contents = [b"\x2a\x05\x35" + struct.pack("<f", value) for value in (1.5, -2)]
    tensor = b"\x0a\x01x\x12\x04FP32\x18\x01\x18\x02\x78\x01" + b"".join(contents)
    message = request() + b"\x2a" + bytes([len(tensor)]) + tensor + b"\x7a\x02no"
    assert pb.ModelInferRequest.FromString(message).inputs[0].contents.fp32_contents == [1.5, -2]
    reply = infer(message)
    assert (reply.outputs[0].shape, reply.raw_output_contents) == ([1, 2], [f32(-1.5, 2).tobytes()])


def test_parameters_are_an_ops_args(stock):
    for model, parameters, want in [
        ("cumsum", {"axis": "[0]", "reverse": True}, [3, 2]),
        ("cumsum", {"axis": -1, "reverse": False}, [1, 3]),
        ("rsub_scalar", {"num": 0.5}, [-0.5, -1.5]),
    ]:
        reply = stock.infer(model, inputs(x=f32(1, 2)), parameters=parameters, priority=1)
        assert reply.as_numpy("output0").tolist() == want


def test_a_graph_is_a_model_with_a_config_and_statistics(stock, http):
    http.put("graphs/affine", json=AFFINE).raise_for_status()
    headers, given = workspace_of(http), inputs(x=f32([1, 2], [3, 4]))
    (x,) = stock.get_model_metadata("affine", headers=headers).inputs
    assert (x.name, x.datatype, x.shape) == ("x", "FP32", [-1, 2])
    config = stock.get_model_config("affine", headers=headers, as_json=True)["config"]
    assert config["input"] == [{"name": "x", "data_type": "TYPE_FP32", "dims": ["-1", "2"]}]
    assert config["output"] == [{"name": "y", "data_type": "TYPE_FP32", "dims": ["-1"]}]
    (listed,) = stock.get_model_repository_index(headers=headers).models
    assert (listed.name, listed.version, listed.state) == ("affine", "1", "READY")

    wanted = [triton.InferRequestedOutput(name) for name in ("best", "y")]
    reply = stock.infer("affine", given, outputs=wanted, headers=headers)
    assert (reply.as_numpy("best"), reply.as_numpy("y").tolist()) == (1, [12, 34])
    with refused(Code.INVALID_ARGUMENT, "placeholder 'x'"):
        stock.infer("affine", [], headers=headers)
    (figures,) = stock.get_inference_statistics(headers=headers).model_stats
    times = figures.inference_stats
    assert (figures.name, figures.inference_count, times.fail.count) == ("affine", 1, 1)
    assert times.success.ns > times.compute_infer.ns > 0


def test_a_graph_that_batches_says_so(stock, http):
    http.put("graphs/rows", json=AFFINE | {"max_batch": 8}).raise_for_status()
    config = stock.get_model_config("rows", headers=workspace_of(http)).config
    assert (config.max_batch_size, config.input[0].dims, config.output[0].dims) == (8, [2], [])
    assert config.HasField("dynamic_batching")


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        (request("né%g", inputs=[X]), Code.NOT_FOUND, "né%g"),
        (request(inputs=[X], model_version="2"), Code.NOT_FOUND, "version"),
        (request(), Code.INVALID_ARGUMENT, "an input named 'x'"),
        (request(inputs=[X, X]), Code.INVALID_ARGUMENT, "each name once"),
        (request(inputs=[BARE]), Code.INVALID_ARGUMENT, "in fp32_contents, got no values"),
        (request(inputs=[X | {"shape": [3]}]), Code.INVALID_ARGUMENT, "expected 3 values"),
        (request(inputs=[X | {"shape": [-1]}]), Code.INVALID_ARGUMENT, "not negative"),
        (request(inputs=[X | {"shape": [1] * 99}]), Code.RESOURCE_EXHAUSTED, "rank"),
        (request(inputs=[X | {"datatype": "FP16"}]), Code.INVALID_ARGUMENT, "in raw_input"),
        (request(inputs=[X | {"datatype": "BYTES"}]), Code.INVALID_ARGUMENT, "datatype"),
        (
            request(inputs=[X | {"datatype": "INT8", "contents": {"int_contents": [0, 128]}}]),
            Code.INVALID_ARGUMENT,
            "to 127 for int8, got 128",
        ),
        (request(inputs=[X], raw_input_contents=[bytes(8)]), Code.INVALID_ARGUMENT, "got both"),
        (request(inputs=[BARE], raw_input_contents=[bytes(7)]), Code.INVALID_ARGUMENT, "8 bytes"),
        (request(inputs=[BARE], raw_input_contents=[b""] * 2), Code.INVALID_ARGUMENT, "each of 1"),
        (
            request("identity", inputs=[BARE | {"datatype": "BOOL"}], raw_input_contents=[b"\2\2"]),
            Code.INVALID_ARGUMENT,
            "0 or 1",
        ),
        (
            request(inputs=[X], parameters={"timeout": {"double_param": np.nan}}),
            Code.INVALID_ARGUMENT,
            "microseconds, got nan",
        ),
        (request(inputs=[X])[:-1], Code.INVALID_ARGUMENT, "ends inside a field"),
        (b"\x08\x01", Code.INVALID_ARGUMENT, "wire type 0"),
        (b"\x0a\x01\xff", Code.INVALID_ARGUMENT, "UTF-8"),
        (b"\xff" * 11, Code.INVALID_ARGUMENT, "does not end"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_errors_have_grpcs_status(infer, message, code, words):
    with refused(code, words):
        infer(message)


def test_a_damaged_message_is_never_a_bug(infer):
    rng, parameters = np.random.default_rng(2), {"num": {"double_param": 2}}
    whole = request("rsub_scalar", inputs=[X], parameters=parameters, outputs=[{"name": "output0"}])
    codes = set()
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] = rng.integers(256)
        codes.add(infer.future(bytes(damaged)).code())
    assert codes == {Code.OK, Code.INVALID_ARGUMENT, Code.NOT_FOUND}


def test_many_calls_share_a_connection(infer):
    given = [BARE | {"contents": {"fp32_contents": [k, 1]}} for k in range(150)]
    calls = [infer.future(request(inputs=[tensor])) for tensor in given]
    for k, call in enumerate(calls):
        assert np.frombuffer(call.result().raw_output_contents[0], "f4").tolist() == [-k, -1]


def test_work_stops_at_a_deadline_or_a_cancellation(server, http, infer):
    http.put("graphs/long", json=long_graph(1000)).raise_for_status()
    options = {"metadata": [*workspace_of(http).items()]}
    call = infer.future(request("long"), **options)
    until_load_is(server, 1, 0)
    call.cancel()
    until(lambda: ("opwire_requests_total", "grpc_infer", "499") in metrics(server))
    with refused(Code.DEADLINE_EXCEEDED, "the parameter timeout"):
        infer(request("long", parameters={"timeout": {"int64_param": 1000}}), **options)
    with bare(server) as peer:
        fields = peer.call(framed(request("long")), workspace_of(http) | {"grpc-timeout": "1m"})
    assert (fields["grpc-status"], fields["opwire-code"]) == ("4", "deadline_exceeded")
    until_load_is(server, 0, 0)


class Peer:
    """A caller that speaks HTTP/2 itself."""

    def __init__(self, connection):
        self.socket, self.frames = connection, h2.connection.H2Connection()
        self.frames.initiate_connection()
        self.events = []

    def call(self, data, headers=None, *, is_whole=True):
        """The reply's headers and trailers."""
        fields = {":method": "POST", ":scheme": "http", ":path": INFER, ":authority": "localhost"}
        fields |= {"content-type": "application/grpc", **(headers or {})}
        self.frames.send_headers(
            number := self.frames.get_next_available_stream_id(), fields.items()
        )
        self.frames.send_data(number, data, end_stream=is_whole)
        self.events.clear()
        while not any(type(event) is h2.events.StreamEnded for event in self.events):
            self.socket.sendall(self.frames.data_to_send())
            received = self.socket.recv(1 << 16)
            assert received
            self.events += self.frames.receive_data(received)
        pairs = [pair for event in self.events for pair in getattr(event, "headers", ())]
        return {name.decode(): value.decode() for name, value in pairs}


@contextmanager
def bare(server):
    host, port = server.grpc_address.split(":")
    with socket.create_connection((host, int(port)), 30) as connection:
        yield Peer(connection)


def framed(message, is_compressed=False):
    return struct.pack(">BI", is_compressed, len(message)) + message


def test_a_bad_call_leaves_its_connection_usable(server):
    good = framed(request(inputs=[X]))
    with bare(server) as peer:
        for data, headers, words in [
            (b"", {}, "ended before"),
            (good[:-1], {}, "ended before"),
            (good * 2, {}, "one message, got more"),
            (framed(b"x", True), {}, "grpc-encoding"),
            (framed(b"x", True), {"grpc-encoding": "snappy"}, "gzip or deflate"),
            (framed(b"xyz", True), {"grpc-encoding": "gzip"}, "not valid gzip"),
            (good, {"grpc-timeout": "soon"}, "grpc-timeout"),
            (good, {"content-type": "application/json"}, "application/grpc"),
            (good, {":authority": "rebound.example"}, "allowed-hosts"),
        ]:
            assert words in peer.call(data, headers)["grpc-message"]
        assert peer.call(good)["grpc-status"] == "0"


@pytest.mark.parametrize(
    "frames",
    [
        b"\xff\xff\xff\0\0\0\0\0\1",
        b"\0\x30\0\1\0\0\0\0\1" + bytes(0x3000) + b"\0\x30\0\x09\0\0\0\0\1",
    ],
    ids=["a frame", "headers"],
)
def test_what_is_too_long_is_refused_before_it_is_sent(server, frames):
    with bare(server) as peer:
        peer.socket.sendall(peer.frames.data_to_send() + frames)
        events = peer.frames.receive_data(b"".join(iter(lambda: peer.socket.recv(4096), b"")))
    assert events[-1].error_code == h2.errors.ErrorCodes.PROTOCOL_ERROR


@pytest.mark.one_process
@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="acts as another account")
def test_another_account_is_refused(server):
    code = f"""import os, grpc
infer = grpc.insecure_channel("{server.grpc_address}").unary_unary("{INFER}")
os.setuid(65534)  # The channel connects at its first call.
try:
    infer(b"")
except grpc.RpcError as error:
    print(error.code(), error.details())"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60)
    assert "PERMISSION_DENIED" in printed
    assert "--allow-anonymous" in printed


def test_keys_and_limits_apply(tmp_path):
    (keys := tmp_path / "keys").write_text("ada:ada-1\nbob:bob-1\n")
    flags = "--api-keys-file", keys, "--max-body-bytes", "100000", "--max-json-members", "1000"
    ada, bob, given = {"authorization": "Bearer ada-1"}, {"authorization": "Bearer bob-1"}, [X]
    with (
        serving("--grpc-port", "0", *flags) as server,
        triton.InferenceServerClient(server.grpc_address) as stock,
        bare(server) as peer,
    ):
        assert stock.is_server_ready()
        with refused(Code.UNAUTHENTICATED, "Bearer"):
            stock.get_server_metadata()
        # Each is answered while the caller has yet to send the message that it announced.
        announced = struct.pack(">BI", 0, 1 << 30)
        assert peer.call(announced, is_whole=False)["grpc-status"] == "16"
        assert not any(type(e) is h2.events.WindowUpdated and e.stream_id for e in peer.events)
        assert "MAX_BODY_BYTES" in peer.call(announced, ada, is_whole=False)["grpc-message"]
        bomb = framed(zlib.compress(bytes(1 << 22)), True)
        assert "inflated" in peer.call(bomb, ada | {"grpc-encoding": "deflate"})["grpc-message"]
        assert "MAX_JSON_MEMBERS" in peer.call(framed(b"\x2a\0" * 2000), ada)["grpc-message"]
        with refused(Code.RESOURCE_EXHAUSTED, "OPWIRE_MAX_BODY_BYTES"):
            stock.infer("neg", inputs(x=np.ones(1 << 20, "f4")), headers=ada)

        server.http.put("/v1/graphs/affine", json=AFFINE, headers=ada).raise_for_status()
        assert stock.infer("affine", inputs(x=f32([1, 2])), headers=ada).as_numpy("y") == 12
        assert not stock.is_model_ready("affine", headers=bob)
        assert not stock.get_model_repository_index(headers=bob).models
        assert not stock.get_inference_statistics(headers=bob).model_stats
        assert metrics(server, as_("ada-1"))["opwire_requests_total", "grpc_infer", "200"] == 1
        line = json.loads(server.wait_for(r'.*ModelInfer", "status": 200.*')[0])
        assert line["tenant"] == "ada"

        keys.write_text("bob:bob-1\n")
        until(lambda: peer.call(framed(request(inputs=given)), ada)["grpc-status"] == "16")
        assert stock.infer("neg", inputs(x=f32(1)), headers=bob).as_numpy("output0") == -1


@pytest.mark.one_process
def test_tls_and_an_orderly_stop(tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    trust = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    with (
        serving("--grpc-port", "0", "--ssl-certfile", pem) as server,
        grpc.secure_channel(server.grpc_address, trust) as channel,
    ):
        infer = channel.unary_unary(INFER, None, pb.ModelInferResponse.FromString)
        assert infer(request(inputs=[X])).raw_output_contents == [f32(-1, -2).tobytes()]

        def late_message():
            assert infer.future(request(inputs=[X])).code() == Code.OK  # This call has begun.
            server.process.send_signal(signal.SIGTERM)
            until(lambda: infer.future(request(inputs=[X])).code() == Code.UNAVAILABLE)
            yield request(inputs=[X])

        slow = channel.stream_unary(INFER, None, pb.ModelInferResponse.FromString)
        assert slow(late_message()).raw_output_contents == [f32(-1, -2).tobytes()]
        assert server.process.wait(30) == 0
        assert "ERROR" not in server.log.read_text()


@pytest.mark.one_process
def test_a_port_that_is_taken_is_an_error(server):
    done = command("serve", "--port", "0", "--grpc-port", server.port, "--state-dir", "none")
    assert done.returncode == 1
    assert f"--grpc-port: cannot listen at 127.0.0.1:{server.port}" in done.stderr
