"""The Helm chart, on a real control plane. scripts/check-chart runs this."""

import os
import shutil

import pytest

from control_plane import ControlPlane, output_of
from docker_pods import DockerPods
from local_cluster import ROOT, wait_until

CHART = ROOT / "deploy/helm/roundel"
IMAGE = os.environ["CHART_IMAGE"]
CLUSTER_FILES = {"ca.pem", "cluster.pem", "cluster.key"}
OTHER_SETTINGS = """
image: {tag: next, pullSecrets: [pull]}
certsSecret: other
encryption: {enabled: false}
ipv6: true
init: {flags: [--read-unit-bytes=4096]}
node:
  replicas: 5
  storageClass: fast
  onePerHost: false
  flags: [--threads=3]
  podAnnotations: {a: "b: c"}
  nodeSelector: {disk: ssd}
  tolerations: [{key: storage, operator: Exists}]
router:
  replicas: 1
  serviceType: LoadBalancer
  serviceAnnotations: {a: b}
  tlsSecret: public
  backupKeySecret: backups
"""


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        yield plane.start()


def helm(verb, namespace, *flags, chart=CHART):
    return ("helm", verb, "roundel", chart, "-n", namespace, "--set", "image.repository=roundel",
            *flags)


def install(kubernetes, namespace, count, *flags):
    """Returns the pods by component. Pod Security judges them as the controllers make them."""
    kubernetes.make_restricted_namespace(namespace)
    kubernetes.run(*helm("install", namespace, *flags))
    wait_until(lambda: refusals(kubernetes, namespace)
               or len(kubernetes.get("pods", namespace)) == count, f"{count} pods")
    assert not refusals(kubernetes, namespace)
    pods = {}
    for pod in kubernetes.get("pods", namespace):
        pods.setdefault(pod["metadata"]["labels"]["app.kubernetes.io/component"], []).append(pod)
    return pods


def refusals(kubernetes, namespace):
    """Why pods could not be made, by the kind of their owner."""
    return {event["involvedObject"]["kind"]: event["message"]
            for event in kubernetes.get("events", namespace) if event["reason"] == "FailedCreate"}


def secrets_of(pod):
    return {secret["secretName"]: {item["key"] for item in secret.get("items", ())} or "all"
            for volume in pod["spec"]["volumes"] if (secret := volume.get("secret"))}


@pytest.fixture(scope="module")
def pods(kubernetes):
    return install(kubernetes, "usual", 6)


def test_every_pod_is_admitted_and_no_node_waits_for_another(pods):
    # None ever becomes ready here.
    assert {name: len(each) for name, each in pods.items()} == {"node": 3, "init": 1, "router": 2}


def test_each_pod_has_only_the_secrets_that_it_needs(pods):
    assert {name: secrets_of(each[0]) for name, each in pods.items()} == {
        "node": {"roundel-certs": CLUSTER_FILES, "roundel-encryption": "all"},
        "init": {"roundel-certs": CLUSTER_FILES},
        "router": {"roundel-certs": CLUSTER_FILES | {"router.pem", "router.key"}},
    }


def test_other_settings_are_accepted_and_a_release_can_be_upgraded(kubernetes, tmp_path):
    (tmp_path / "values.yaml").write_text(OTHER_SETTINGS)
    values = ("--values", tmp_path / "values.yaml")
    pods = install(kubernetes, "changed", 7, *values)
    assert secrets_of(pods["node"][0]) == {"other": CLUSTER_FILES}
    assert secrets_of(pods["router"][0]) == {
        "other": CLUSTER_FILES, "public": "all", "backups": "all"}
    assert {"--listen=[::]:7001", "--threads=3"} < set(
        pods["node"][0]["spec"]["containers"][0]["args"])
    kubernetes.run(*helm("upgrade", "changed", *values, "--set", "image.tag=later",
                         "--set", "encryption.enabled=true"))


@pytest.mark.parametrize(
    "setting", ["node.replicas=2", "encryption.enable=false", "image.repository="])
def test_a_wrong_setting_is_refused(kubernetes, setting):
    result = kubernetes.attempt(*helm("template", "usual", "--set", setting))
    assert result.returncode != 0 and setting.split("=")[0].split(".")[1] in result.stderr


def test_the_check_fails_a_chart_that_is_not_restricted(kubernetes, tmp_path):
    helpers = shutil.copytree(CHART, tmp_path / "chart") / "templates/_helpers.tpl"
    helpers.write_text(helpers.read_text().replace("RuntimeDefault", "Unconfined"))
    kubernetes.make_restricted_namespace("lax")
    kubernetes.run(*helm("install", "lax", chart=tmp_path / "chart"))
    wait_until(lambda: len(refusals(kubernetes, "lax")) == 3, "each kind of pod to be refused")
    assert all('PodSecurity "restricted' in why for why in refusals(kubernetes, "lax").values())
    assert not kubernetes.get("pods", "lax")


@pytest.mark.skipif(not IMAGE, reason="no image was given, so the pods were NOT RUN")
def test_the_pods_make_a_cluster_that_encrypts(kubernetes, pods, tmp_path):
    def roundel(*arguments):
        output_of("docker", "run", "--rm", "--network=none", f"--user={os.getuid()}",
                  f"--volume={tmp_path}:/data", IMAGE, *arguments)

    roundel("certs", "--dir", "certs")
    roundel("encryption", "new-key", "encryption.key")
    create = ("kubectl", "-n", "usual", "create", "secret", "generic")
    kubernetes.run(*create, "roundel-certs", f"--from-file={tmp_path}/certs")
    kubernetes.run(*create, "roundel-encryption", f"--from-file=key={tmp_path}/encryption.key")

    with DockerPods(tmp_path, IMAGE, kubernetes.get("secrets", "usual")) as docker:
        node, [init], router = pods["node"][0], pods["init"], pods["router"][0]
        for pod in (*pods["node"], init, router):
            docker.start(pod)
        assert output_of("docker", "wait", docker.name_of(init)) == "0\n"
        docker.run(node, *node["spec"]["containers"][0]["readinessProbe"]["exec"]["command"])
        # It is ready before the first key, or `helm install --wait` would never return.
        probe = ("wget", "-qO-", "--no-check-certificate", "https://127.0.0.1:8000/health")
        wait_until(lambda: docker.attempt(router, *probe).returncode == 0, "the router's probe")

        key = docker.run(node, "roundel", "key", "create", "--role", "admin").split()
        client = ("env", "ROUNDEL_CA=/certs/ca.pem", *key, "roundel")
        docker.run(router, *client, "table", "create", "songs", "--hash", "id:S")
        docker.run(router, *client, "put", "songs", '{"id": "Sinnerman"}')
        assert "Sinnerman" in docker.run(router, *client, "scan", "songs", "--consistent")
        for pod in pods["node"]:
            assert docker.attempt(pod, "grep", "-rl", "Sinnerman", "/data").returncode == 1
        assert "(default: 616MiB)" in docker.run(router, "roundel", "router", "--help")
