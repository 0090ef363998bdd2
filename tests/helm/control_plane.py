"""Kubernetes without machines: etcd, the API server, and the controllers that make pods."""

import contextlib
import json
import os
import subprocess

from local_cluster import PATIENCE, reserve_address, wait_until

CONTROLLERS = "statefulset,deployment,replicaset,job,serviceaccount"


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                            timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class ControlPlane(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        # Nothing of the caller's, such as the settings of a real cluster.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder),
                    "KUBECONFIG": str(folder / "kubeconfig")}

    def start(self):
        folder, token = self.folder, os.urandom(16).hex()
        clients, peers, api = (reserve_address() for _ in range(3))
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        output_of("openssl", "genrsa", "-out", folder / "accounts.key")
        self.spawn("etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://{peers}",
                   f"--listen-client-urls=http://{clients}",
                   f"--advertise-client-urls=http://{clients}")
        self.spawn("kube-apiserver", f"--etcd-servers=http://{clients}", f"--cert-dir={folder}",
                   "--bind-address=127.0.0.1", f"--secure-port={api.split(':')[1]}",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   "--permit-address-sharing", "--service-cluster-ip-range=10.0.0.0/24",
                   f"--token-auth-file={folder}/tokens", "--service-account-issuer=roundel",
                   f"--service-account-key-file={folder}/accounts.key",
                   f"--service-account-signing-key-file={folder}/accounts.key")
        (folder / "kubeconfig").write_text(json.dumps({
            "clusters": [{"name": "local", "cluster": {
                "server": f"https://{api}", "certificate-authority": f"{folder}/apiserver.crt"}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }))
        wait_until(lambda: "Serving securely" in (folder / "kube-apiserver.log").read_text(),
                   f"the API server in {folder}")
        wait_until(lambda: self.attempt("kubectl", "get", "--raw", "/readyz").returncode == 0,
                   f"the API server in {folder} to be ready")
        self.spawn("kube-controller-manager", f"--kubeconfig={folder}/kubeconfig",
                   f"--controllers={CONTROLLERS}", "--leader-elect=false", "--secure-port=0")
        return self

    def spawn(self, *command):
        log = self.enter_context((self.folder / f"{command[0]}.log").open("wb"))
        process = self.enter_context(subprocess.Popen(command, env=self.env, stderr=log))
        self.callback(process.kill)

    def attempt(self, *command):
        return subprocess.run(list(map(str, command)), env=self.env, capture_output=True,
                              text=True, timeout=PATIENCE)

    def run(self, *command):
        return output_of(*command, env=self.env)

    def get(self, kind, namespace):
        return json.loads(self.run("kubectl", "get", kind, "-n", namespace, "-o", "json"))["items"]

    def make_restricted_namespace(self, name):
        self.run("kubectl", "create", "namespace", name)
        self.run("kubectl", "label", "namespace", name,
                 "pod-security.kubernetes.io/enforce=restricted")
        wait_until(lambda: self.get("serviceaccounts", name), "the default account")
