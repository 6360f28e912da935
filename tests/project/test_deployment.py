"""What can be checked of the containers with no engine. `make check-image` runs the image."""

import re
import socket
import subprocess
import sys

import kubernetes_validate
import pytest
import trustme
import yaml

from opwire_service.config.settings import ServerSettings
from tests.support.server import ROOT, environment, serving

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
RESOURCES = [*yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())]
DEPLOYMENT, CLAIM, KERNELS_CLAIM, SERVICE = RESOURCES
POD = DEPLOYMENT["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
SCRATCH = {"/tmp", "/var/cache/opwire"}
STATE = re.search(r"OPWIRE_STATE_DIR=(\S+)", DOCKERFILE)[1]
CLUSTER_KEYS = "/var/lib/opwire-cluster"

SERVICES = COMPOSE["services"]
SERVERS = {name: SERVICES[name] for name in ("cpu", "gpu", "gateway")}

each_service = pytest.mark.parametrize("service", SERVICES.values(), ids=list(SERVICES))
each_server = pytest.mark.parametrize("service", SERVERS.values(), ids=list(SERVERS))


def named_volumes(service):
    """Each target, with its volume's name and then any "ro"."""
    parts = [volume.split(":") for volume in service["volumes"] if isinstance(volume, str)]
    assert all(name in COMPOSE["volumes"] for name, *_ in parts)
    return {target: [name, *mode] for name, target, *mode in parts}


def health_check(port):
    words = [sys.executable, ROOT / "docker/healthcheck.py"]
    env = environment(OPWIRE_PORT=str(port))
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=60)


def test_the_health_check_passes_on_a_ready_server(server):
    assert health_check(server.port).returncode == 0


def test_the_health_check_passes_over_tls_whatever_the_certificate_names(tmp_path):
    pem = tmp_path / "server.pem"
    trustme.CA().issue_cert("gpu.example").private_key_and_cert_chain_pem.write_to_path(pem)
    with serving("--ssl-certfile", pem) as server:
        assert health_check(server.port).returncode == 0


def test_the_health_check_fails_while_the_kernels_compile(tmp_path):
    with serving(env={"NUMBA_CACHE_DIR": str(tmp_path)}, wait=False) as server:
        checked = health_check(server.port)
    assert (checked.returncode, checked.stderr) == (1, "/health/ready: 503\n")


def test_the_health_check_fails_when_nothing_listens():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        checked = health_check(deaf.getsockname()[1])
    assert checked.returncode == 1
    assert "refused" in checked.stderr


def test_compose_publishes_on_loopback_and_starts_one_server_to_a_profile():
    assert [service["profiles"] for service in SERVERS.values()] == [[""], ["gpu"], ["cluster"]]
    for service in SERVERS.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    for service in SERVICES.values():
        dockerfile = (ROOT / service["build"]["dockerfile"]).read_text()
        assert f"FROM runtime AS {service['build']['target']}\n" in dockerfile


@each_service
def test_compose_confines_the_container(service):
    assert service["read_only"]
    assert service["cap_drop"] == ["ALL"]
    assert service["security_opt"] == ["no-new-privileges:true"]
    mounts = {*named_volumes(service), *[folder.split(":")[0] for folder in service["tmpfs"]]}
    assert mounts - {STATE, CLUSTER_KEYS} == SCRATCH


def test_the_images_user_owns_the_folders_that_volumes_are_mounted_on():
    assert re.search(r"install -d -o opwire .* -m 700 (.*)", DOCKERFILE)[1].split() == [
        STATE,
        CLUSTER_KEYS,
    ]
    assert f'VOLUME ["{STATE}", "/var/cache/opwire"]' in DOCKERFILE


@each_server
def test_compose_keeps_the_state_and_its_own_key_in_a_volume(service, monkeypatch):
    for name, value in service["environment"].items():  # As with no variable set on the host.
        monkeypatch.setenv(name, re.sub(r"\$\{\w+:(?:-(.*)|\+.*)\}", r"\1", value))
    settings = ServerSettings()
    assert (settings.make_api_key, settings.allow_anonymous) == (True, False)
    assert settings.grpc_port is None
    assert named_volumes(service)[str(settings.state_folder(8000))] == ["state"]


def test_compose_exposes_only_a_clusters_gateway():
    for name in SERVICES.keys() - SERVERS.keys():
        assert not SERVICES[name].keys() & {"ports", "env_file"}
        assert named_volumes(SERVICES[name]).keys() == {"/var/cache/opwire", CLUSTER_KEYS}
        assert all(
            COMPOSE["networks"][network]["internal"] for network in SERVICES[name]["networks"]
        )
    assert SERVICES["worker"]["command"][1] == SERVICES["gateway"]["environment"]["OPWIRE_CLUSTER"]


def test_compose_makes_a_clusters_keys_before_its_processes_read_them():
    maker, gateway = SERVICES["cluster-keys"], SERVICES["gateway"]
    assert (maker["command"], maker["restart"]) == (["cluster-keys", CLUSTER_KEYS], "no")
    (volume,) = named_volumes(maker)[CLUSTER_KEYS]
    for name in gateway["depends_on"]:
        service = SERVICES[name]
        assert service["command"][-2:] == ["--cluster-keys", CLUSTER_KEYS]
        assert named_volumes(service)[CLUSTER_KEYS] == [volume, "ro"]
        awaited = service["depends_on"]["cluster-keys"]
        assert awaited["condition"] == "service_completed_successfully"
    assert gateway["depends_on"] == ["scheduler", "worker"]
    assert named_volumes(gateway)[gateway["environment"]["OPWIRE_CLUSTER_KEYS"]] == [volume, "ro"]


@each_server
def test_compose_points_the_server_at_the_mounted_keys_only_when_some_are_given(service):
    (mount,) = [volume for volume in service["volumes"] if isinstance(volume, dict)]
    inside = service["environment"]["OPWIRE_API_KEYS_FILE"]
    assert (inside, mount["read_only"]) == (f"${{OPWIRE_API_KEYS_FILE:+{mount['target']}}}", True)
    variable, fallback = mount["source"].strip("${}").split(":-")
    assert variable == "OPWIRE_API_KEYS_FILE"
    assert (ROOT / fallback).is_file()


@pytest.mark.parametrize("version", ["1.30", "1.37"])
@pytest.mark.parametrize("resource", RESOURCES, ids=lambda each: each["kind"])
def test_the_manifest_fits_the_schema_and_a_misspelt_field_would_not(resource, version):
    assert kubernetes_validate.validate(resource, version, strict=True) == version
    misspelt = resource | {"spec": resource["spec"] | {"selecter": {}}}
    with pytest.raises(kubernetes_validate.ValidationError, match="selecter"):
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_the_service_reaches_one_pod_and_does_not_set_its_port():
    spec = DEPLOYMENT["spec"]
    assert (spec["replicas"], spec["strategy"]["type"]) == (1, "Recreate")
    labels = spec["template"]["metadata"]["labels"]
    assert SERVICE["spec"]["selector"] == spec["selector"]["matchLabels"] == labels
    ports = {port["name"]: str(port["containerPort"]) for port in CONTAINER["ports"]}
    assert [port["targetPort"] for port in SERVICE["spec"]["ports"]] == [*ports]
    assert f"OPWIRE_PORT={ports['http']} " in DOCKERFILE
    assert {"name": "OPWIRE_GRPC_PORT", "value": ports["grpc"]} in CONTAINER["env"]
    assert POD["enableServiceLinks"] is False


def test_the_pod_is_confined_and_has_its_keys_and_state():
    assert CONTAINER["securityContext"] == {
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    assert f"USER {POD['securityContext']['runAsUser']}\n" in DOCKERFILE
    volumes = {volume["name"]: volume for volume in POD["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in CONTAINER["volumeMounts"]}
    assert {path for path, volume in mounts.items() if "emptyDir" in volume} == {"/tmp"}
    for path, claim in (STATE, CLAIM), ("/var/cache/opwire", KERNELS_CLAIM):
        assert mounts[path]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    variables = {variable["name"]: variable["value"] for variable in CONTAINER["env"]}
    secret = mounts[variables["OPWIRE_API_KEYS_FILE"].removesuffix("/keys")]["secret"]
    assert secret["defaultMode"] == 0o440
    assert POD["securityContext"]["fsGroup"]


@pytest.mark.parametrize("probe", ["startupProbe", "readinessProbe", "livenessProbe"])
def test_the_server_answers_each_probe(server, probe):
    # The kubelet names the pod's address as the Host.
    reply = server.http.get(CONTAINER[probe]["httpGet"]["path"], headers={"Host": "10.0.0.7:8000"})
    assert reply.status_code == 200


@each_service
def test_running_work_has_time_to_finish_before_the_kill(service):
    needed = ServerSettings.model_fields["shutdown_seconds"].default
    assert int(service["stop_grace_period"].removesuffix("s")) > needed
    assert POD["terminationGracePeriodSeconds"] > needed
