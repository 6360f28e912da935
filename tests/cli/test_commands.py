import json
import signal

import numpy as np
import pytest

import opwire
from tests.support.server import INSTALLED, command, serving

RSUB = {"name": "rsub_scalar", "args": {"num": 10}, "tensors": [[1, 2, 3]]}
REPLY = {"outputs": [{"dtype": "float64", "shape": [3], "data": [9, 8, 7]}], "device": "cpu"}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(*words, **options):
    done = command(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_fails(done, words):
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_help_and_version():
    assert all(name in printed("--help") for name in ("serve", "ops", "run"))
    assert "--allow-anonymous" in printed("serve", "--help", env={"COLUMNS": "120"})
    assert opwire.__version__ in printed("--version", program=INSTALLED)


def test_ops_lists_and_describes():
    assert len(printed("ops").splitlines()) == len(opwire.ops.__all__)
    assert "axis: list of integers, default [] (iArgs, or a tensor)" in printed("ops", "CumSumBp")
    assert_fails(command("ops", "betaink"), "did you mean 'betainc'")


def test_ops_finds_those_that_have_every_word_in_their_names_or_text():
    def found(words):
        return [line.split()[0] for line in printed("ops", "--search", words).splitlines()]

    assert found("max Unsorted") == ["unsorted_segment_max", "unsorted_segment_max_bp"]
    assert found("CopyHost") == ["identity"]  # Its name in TensorFlow.
    assert found("einsum")[0] == "opwire.array.einsum"
    assert found("np.linalg.pinv") == ["opwire.array.linalg.pinv"]
    assert "opwire.array.tanh" not in found("tanh")
    assert_fails(command("ops", "-s", "segment teapot"), "no op's names or description have")
    assert_fails(command("ops", "-s", "cbow"), "lacks ND4J's op 'cbow': ops for one")


def test_run_takes_inline_json():
    words = "run", "rsub_scalar", "[1, 2, 3]", "--arg", "num=10"
    assert json.loads(printed(*words, program=INSTALLED)) == REPLY
    assert json.loads(printed("run", "Pow", "-2", "-1"))["outputs"][0]["data"] == [-0.5]


def test_run_takes_a_descriptor_from_a_file_stdin_or_inline(server, tmp_path):
    text = json.dumps(RSUB, indent=2)
    (tmp_path / "my request.json").write_text(text, "utf-8-sig", newline="\r\n")
    for source in ("my request.json", "-", text):
        assert json.loads(printed("run", source, "--url", server.url, input=text)) == REPLY


def test_run_writes_a_file_for_each_output(tmp_path):
    np.save("x.npy", np.asfortranarray([[1, 2], [3, 4]], ">f4"))
    (tmp_path / "y.json").write_text('{"dtype": "float32", "data": 2}')
    done = command("run", "Pow_bp", "x.npy", "y.json", "1", "-o", "dx.npy", "-o", "dy.npy")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (np.load("dx.npy").dtype, np.load("dx.npy").tolist()) == ("float32", [[2, 4], [6, 8]])
    assert np.load("dy.npy") == pytest.approx(4 * np.log(2) + 9 * np.log(3) + 16 * np.log(4))
    printed("run", json.dumps(RSUB), "--out", "reply.json")
    assert json.loads((tmp_path / "reply.json").read_text()) == REPLY


def test_run_keeps_an_old_files_link_and_mode(server, tmp_path):
    (tmp_path / "private.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("private.npy")
    printed("run", "Pow", "2", "3", "-o", "link.npy", "--url", server.url)
    assert (np.load("private.npy"), (tmp_path / "private.npy").stat().st_mode & 0o777) == (8, 0o600)


def test_run_works_where_compiled_code_cannot_be_kept():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    done = command("run", json.dumps(RSUB), env=nowhere)
    assert (json.loads(done.stdout), done.stderr.count("NUMBA_CACHE_DIR")) == (REPLY, 1)


def test_run_shows_progress_on_big_files(server):
    np.save("big.npy", np.ones(3_000_000))
    done = command("run", "cumsum", "big.npy", "-o", "sums.npy", "--url", server.url)
    assert all(step in done.stderr for step in ("Reading big.npy", "Writing sums.npy", "100%"))
    assert np.load("sums.npy")[-1] == 3_000_000


def test_a_failed_write_leaves_the_old_files_and_no_new_ones(server, tmp_path):
    np.save("y.npy", np.ones(100_000))
    (tmp_path / "dx.npy").write_text("old")
    small_files_only = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (100_000, 100_000))"
    words = "run", "Pow_bp", "2", "y.npy", "1", "-o", "dx.npy", "-o", "dy.npy", "--url", server.url
    assert_fails(command(*words, prelude=small_files_only), "dy.npy: File too large")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dx.npy", "y.npy"]
    assert (tmp_path / "dx.npy").read_text() == "old"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cumsum", "absent.npy"], "absent.npy: No such file"),
        (["cumsum", "cut.npy"], "cut.npy: expected a whole .npy file"),
        (["cumsum", "objects.npy"], "objects.npy: expected a whole .npy file of numbers"),
        (["cumsum", "[1, 2"], "'[1, 2': expected JSON"),
        (["cumsum", "1", "--arg", "reverse"], "--arg: expected NAME=JSON"),
        (["cumsum", "1", "--urll", "x"], "no option is named '--urll'"),
        (["cut.npy", "1"], "expected an op's name"),
        (["Pow_bp", "1", "1", "1", "-o", "dx.npy"], "a .npy or .csv file for each output (2)"),
        (["cumsum", "1", "-o", "absent/y.npy"], "a folder that exists"),
        (["cumsum", '{"dtype": "bfloat16", "data": 1}', "-o", "y.npy"], "cannot hold bfloat16"),
    ],
)
def test_run_names_what_is_wrong(tmp_path, words, message):
    np.save("objects.npy", np.array([None]))
    np.save("cut.npy", np.ones(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:200])
    assert_fails(command("run", *words), message)


def test_serve_says_why_it_cannot_have_a_gpu():
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    assert_fails(command("serve", "--device", "cuda", env=no_gpu), "cannot use device cuda: ")
    with serving("--device", "auto", env=no_gpu) as server:
        assert "Using the CPU: " in server.log.read_text()
        server.process.send_signal(signal.SIGINT)
        server.process.wait(60)
        assert "Traceback" not in server.log.read_text()


def test_serve_names_a_bad_setting_and_a_busy_port(server):
    assert_fails(command("serve", env={"OPWIRE_PORT": "http"}), "port (OPWIRE_PORT)")
    assert_fails(command("serve", "--device", "gpu"), "expected auto, cpu, cuda or cuda:N")
    busy = command("serve", "--port", server.port)
    assert (bool(busy.returncode), "already in use" in busy.stderr) == (True, True)
