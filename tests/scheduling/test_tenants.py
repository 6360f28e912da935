"""Keys, and what each one's owner can see."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
import trustme

import opwire
from opwire import InvalidArgumentError, ops
from opwire_service.config.files import read_keys
from opwire_service.config.keyring import Keyring
from opwire_service.config.settings import ServerSettings
from tests.support.scheduling import as_, metrics, until
from tests.support.server import assert_problem, command, serving


def test_a_tenants_keys_share_its_workspaces_and_no_other_tenant_sees_them(shared):
    ada, again, bob = (
        opwire.Client(shared.url, api_key=key, workspace="w") for key in ("ada-1", "ada-2", "bob-1")
    )
    with ada, again, bob:
        secret = ada.put([1, 2], "secret")
        assert again.tensor("secret").numpy().tolist() == [1, 2]
        assert (bob.tensors(), bob.info()["resident_bytes"]) == ({}, 0)
        with pytest.raises(opwire.NotFoundError):
            bob.execute(ops.Identity(secret))
        with pytest.raises(opwire.NotFoundError, match=r"named 'secre'$"):  # No suggestion either.
            bob.tensor("secre")
        bob.delete_workspace()
        assert secret.numpy().tolist() == [1, 2]


def test_an_idempotency_key_is_the_tenants_own(shared):
    request = {"name": "identity", "tensors": [{"ref": "x"}], "keep": ["y"]}
    shared.http.put("/v1/tensors/x", json={"dtype": "int8", "data": 1}, headers=as_("ada-1"))
    for key, status in ("ada-1", 200), ("bob-1", 404):
        headers = as_(key, **{"Idempotency-Key": "same"})
        assert shared.post("execute", request, headers=headers).status_code == status


def test_metrics_need_a_key(shared):
    assert_problem(shared.http.get("/metrics"), 401, "unauthorized")
    assert shared.http.get("/metrics", headers=as_("bob-1")).status_code == 200


@pytest.mark.one_process
def test_keys_rotate_without_a_restart_and_a_slip_revives_none(tmp_path):
    def opens(key):
        return server.http.get("/v1/info", headers=as_(key)).is_success

    (keys := tmp_path / "keys").write_text("ada:ada-1\nada:ada-2\nbob:bob-1\n")
    with serving("--api-keys-file", keys) as server:
        assert opens("ada-1")
        keys.write_text("ada:ada-2\nada:ada-3\nbob:bob-1\n")
        until(lambda: opens("ada-3") and not opens("ada-1"))
        keys.write_text("ada-4-with-no-tenant\nada:ada-3\n")
        until(lambda: not opens("ada-2"))
        server.wait_for("without some keys.*line 1")
        assert opens("ada-3")
        keys.write_text("# ada:ada-3\n")
        until(lambda: not opens("ada-3"))
        assert server.http.get("/v1/info").status_code == 401
        assert "ada-" not in server.log.read_text()


def replace(keys, content):
    """With the same times too, and for "a:new" the same size."""
    (draft := keys.with_name("draft")).write_bytes(content)
    os.utime(draft, ns=(keys.stat().st_atime_ns, keys.stat().st_mtime_ns))
    draft.replace(keys)


def relink(keys, content):
    keys.with_name("second").write_bytes(content)
    (link := keys.with_name("link")).symlink_to("second")
    link.replace(keys)


@pytest.mark.parametrize("change", [Path.write_bytes, replace, relink])
@pytest.mark.parametrize("content", [b"a:new", b"", "a:new".encode("utf-16")])
def test_any_change_of_the_keys_file_revokes_the_old_keys(tmp_path, change, content):
    (tmp_path / "first").write_text("a:old")
    (keys := tmp_path / "keys").symlink_to("first")
    keyring = Keyring(ServerSettings(api_keys_file=keys))
    change(keys, content)
    keyring.refresh()
    keyring.refresh()
    assert (keyring.owner("old"), keyring.is_required) == (None, True)
    assert keyring.owner("new") == ("a" if content == b"a:new" else None)


def test_a_keys_file_may_be_missing_for_a_moment_but_no_longer(tmp_path):
    (keys := tmp_path / "keys").write_text("a:key")
    keyring, owners = Keyring(ServerSettings(api_keys_file=keys)), []
    for _ in range(2):
        keys.write_text("a:key")
        for _ in range(3):
            keyring.refresh()
            owners.append(keyring.owner("key"))
            keys.unlink(missing_ok=True)
    assert owners == ["a", "a", None] * 2


def back_up_and_write(keys, content):
    keys.rename(keys.with_name("keys~"))
    keys.write_bytes(content)


def link_and_replace(keys, content):
    keys.with_name("keys~").hardlink_to(keys)
    replace(keys, content)


OWNERS_AFTER_A_CHANGE = """
import sys
from opwire_service.config.keyring import Keyring
from opwire_service.config.settings import ServerSettings

keyrings = [Keyring(ServerSettings(api_keys_file=path)) for path in sys.argv[1:]]
print(*[keyring.owner("old") for keyring in keyrings], flush=True)
sys.stdin.read()
for keyring in keyrings:
    keyring.refresh()
    keyring.refresh()
    print(keyring.owner("old"), keyring.owner("new"))
"""


@pytest.mark.one_process
def test_a_replaced_keys_file_is_revoked_in_a_container_too(tmp_path):
    """Each file is mounted twice: by itself, and with its folder."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    changes, mounts = [Path.write_bytes, replace, back_up_and_write, link_and_replace], {}
    for change in changes:
        (folder := tmp_path / change.__name__).mkdir()
        (folder / "keys").write_text("a:old")
        (file := folder.with_suffix(".mounted file")).touch()
        (whole := folder.with_suffix(".mounted folder")).mkdir()
        mounts |= {file: folder / "keys", whole: folder}
    steps = [f"mount --bind '{source}' '{target}'" for target, source in mounts.items()]
    shell = "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh"
    words = [*unshare, *shell, sys.executable, "-c", OWNERS_AFTER_A_CHANGE, *mounts]
    with subprocess.Popen(words, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as container:
        assert container.stdout.readline().split() == ["a"] * 8
        for change in changes:
            change(tmp_path / change.__name__ / "keys", b"a:new")
        owners, log = container.communicate(timeout=60)
    assert owners.splitlines()[0::2] == ["None a", "None None", "None None", "None None"]
    assert owners.splitlines()[1::2] == ["None a"] * 4
    assert log.count("mount the file's folder") == 3


def test_the_only_tenant_is_the_operator_until_there_has_been_another(tmp_path):
    (keys := tmp_path / "keys").write_text("a:1\na:2")
    keyring = Keyring(ServerSettings(api_keys_file=keys, operators="c, d e"))
    assert keyring.is_operator("a")
    for text in ("a:1\nb:2\nd e:3", "a:1"):
        keys.write_text(text)
        keyring.refresh()
        assert [keyring.is_operator(name) for name in ("a", "b", "d e")] == [False, False, True]


def test_a_removed_tenants_residents_expire(tmp_path):
    (keys := tmp_path / "keys").write_text("ada:ada-1\nbob:bob-1")
    flags = "--private-idle-seconds", "1", "--operators", "bob"
    with serving("--api-keys-file", keys, *flags) as server:
        for key in ("ada-1", "bob-1"):
            server.http.put("/v1/tensors/x", json={"dtype": "int8", "data": 1}, headers=as_(key))
        keys.write_text("bob:bob-1")
        until(lambda: metrics(server, as_("bob-1"))["opwire_memory_bytes", "resident"] == 1024)
        assert server.http.get("/v1/tensors/x", headers=as_("bob-1")).is_success


@pytest.mark.parametrize(
    "content",
    [b"a:k:1\nb:k2", b"\xef\xbb\xbfa:k:1\r\n\r\n  b : k2\t\r\n", b"# Team\ra:k:1\rb:k2\rb:k2\r"],
)
def test_a_keys_file_as_people_save_it(tmp_path, content):
    (tmp_path / "keys").write_bytes(content)
    assert read_keys(tmp_path / "keys") == ({"k:1": "a", "k2": "b"}, [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\n# none\n", "at least one line"),
        (b"a:hush\nhush", "line 2: expected tenant:key"),
        (b"a:hush\nb:hush", "line 2: another tenant has the same key"),
        (b"a:", "line 1: expected an API key"),
        (b"a:hush # mine", "no spaces, quotes or comment"),
        (b'a:"hush"', "no spaces, quotes or comment"),
        ("a:hush".encode("utf-16"), "UTF-8"),
        ("a:hush".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_bad_keys_file_names_the_cause_but_no_key(tmp_path, content, words):
    (tmp_path / "keys").write_bytes(content)
    with pytest.raises(InvalidArgumentError, match=words) as raised:
        Keyring(ServerSettings(api_keys_file=tmp_path / "keys"))
    assert "hush" not in raised.value.detail


@pytest.fixture
def dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPWIRE_PORT", raising=False)
    monkeypatch.delenv("OPWIRE_API_KEY", raising=False)
    return tmp_path / ".env"


def test_dotenv_as_people_save_it_comes_after_flags_and_variables(dotenv, monkeypatch):
    lines = ["OPWIRE_PORT = 9000 ", "", "# Ours", "export OPWIRE_API_KEY='a${b}#c'", "not ours!"]
    dotenv.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    settings = ServerSettings.load()
    assert (settings.port, settings.api_key.get_secret_value()) == (9000, "a${b}#c")
    monkeypatch.setenv("OPWIRE_PORT", "9001")
    assert (ServerSettings.load().port, ServerSettings.load(port=9002).port) == (9001, 9002)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n\nOPWIRE_APIKEY=hush", "line 3: no such setting; did you mean 'OPWIRE_API_KEY'"),
        ("A=1\nOPWIRE_API_KEY: hush", "line 2: expected NAME=value"),
        ("OPWIRE_API_KEY='hush", "line 1: expected NAME=value"),
        ("OPWIRE_PORT=hush", "OPWIRE_PORT"),
    ],
)
def test_a_slip_in_dotenv_never_leaves_the_server_open(dotenv, text, words):
    dotenv.write_text(text)
    with pytest.raises(InvalidArgumentError, match=words) as raised:
        ServerSettings.load()
    assert "hush" not in raised.value.detail


@pytest.mark.one_process
def test_tls_with_a_ca_file(tmp_path):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(pem)
    with serving("--ssl-certfile", pem, "--ssl-keyfile", pem) as server:
        url = f"https://127.0.0.1:{server.port}"
        with opwire.Client(url, ca_file=ca) as client:
            assert client.execute(ops.BroadcastTo(1, [10**6])).sum() == 10**6
        with opwire.Client(url) as client, pytest.raises(opwire.UnavailableError, match="ca_file="):
            client.info()
    with pytest.raises(InvalidArgumentError, match="ca_file: cannot read"):
        opwire.Client(url, ca_file=tmp_path / "none")
    done = command("serve", "--port", 0, "--ssl-certfile", ca)
    assert (done.returncode, "the key that matches it" in done.stderr) == (1, True)
