"""The folder that `opwire cluster-keys` makes."""

import pytest

from opwire import InvalidArgumentError
from opwire_service.cli.cluster import cluster_keys
from opwire_service.cluster.keys import ClusterKeys
from tests.support.server import command


def test_the_keys_are_private_and_are_made_only_once(tmp_path):
    folder = tmp_path / "keys"
    assert command("cluster-keys", folder).returncode == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())}
    assert modes == {"keys": 0o700, "ca.pem": 0o600, "cert.pem": 0o600, "key.pem": 0o600}
    first = ClusterKeys.read(folder)
    cluster_keys(folder)
    assert ClusterKeys.read(folder) == first


@pytest.mark.parametrize("name", ["ca.pem", "cert.pem", "key.pem"])
@pytest.mark.parametrize("content", [None, b"", b"\xff"])
def test_a_damaged_folder_is_named_and_not_overwritten(tmp_path, name, content):
    ClusterKeys.make().write(tmp_path)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidArgumentError, match=r"expected ca\.pem, cert\.pem, key\.pem"):
        cluster_keys(tmp_path)
