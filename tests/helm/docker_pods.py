"""Stands in for the kubelet: runs the pods that Kubernetes admitted as Docker containers."""

import base64
import contextlib
import os
import subprocess

from control_plane import output_of


class DockerPods(contextlib.ExitStack):
    """They share a network that reaches nothing else, and have the names that Kubernetes gives."""

    def __init__(self, folder, image, secrets):
        super().__init__()
        self.folder, self.image = folder, image
        self.secrets = {each["metadata"]["name"]: each["data"] for each in secrets}
        self.network = f"roundel-chart-{os.getpid()}"
        output_of("docker", "network", "create", "--internal", self.network)
        self.callback(output_of, "docker", "network", "rm", self.network)

    def name_of(self, pod):
        return f"{self.network}-{pod['metadata']['name']}"

    def start(self, pod):
        spec, metadata = pod["spec"], pod["metadata"]
        [container] = spec["containers"]
        fields = {"metadata.name": metadata["name"]}
        env = {each["name"]: each["value"] if "value" in each
               else fields.get(each["valueFrom"]["fieldRef"]["fieldPath"], "")
               for each in container["env"]}
        user = "{runAsUser}:{runAsGroup}".format(**spec["securityContext"])
        limits = container["resources"]["limits"]
        cpu = limits["cpu"]
        options = [
            f"--name={self.name_of(pod)}", f"--network={self.network}", f"--user={user}",
            "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges",
            f"--memory={limits['memory']}B", "--cpu-period=100000",
            f"--cpu-quota={int(cpu[:-1]) * 100 if cpu.endswith('m') else int(cpu) * 100_000}",
            *(f"--env={name}={value}" for name, value in env.items()),
        ]
        if "subdomain" in spec:
            options.append(f"--network-alias={spec['hostname']}.{spec['subdomain']}"
                           f".{metadata['namespace']}.svc")
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            volume = self.make_volume(pod, volumes[mount["name"]])
            access = "ro" if mount.get("readOnly") else "rw"
            options.append(f"--volume={volume}:{mount['mountPath']}:{access}")
        self.callback(output_of, "docker", "rm", "--force", self.name_of(pod))
        output_of("docker", "run", "--detach", *options, self.image,
                  *(word.replace("$(POD)", env.get("POD", "")) for word in container["args"]))

    def make_volume(self, pod, volume):
        """Root's, in the pod's fsGroup. A Secret's files are links through `..data`."""
        name = f"{self.name_of(pod)}-{volume['name']}"
        files = self.folder / name
        files.mkdir()
        script = "chmod 2775 ."
        if secret := volume.get("secret"):
            data = self.secrets[secret["secretName"]]
            for item in secret.get("items", [{"key": key, "path": key} for key in data]):
                (files / item["path"]).write_bytes(base64.b64decode(data[item["key"]]))
            script = (f"cp -r /files ..1 && chmod {secret['defaultMode']:o} ..1/* && "
                      "ln -s ..1 ..data && ln -s ..data/* .")
        self.callback(output_of, "docker", "volume", "rm", "--force", name)
        output_of("docker", "run", "--rm", "--network=none", "--user=0", "--entrypoint=sh",
                  f"--volume={name}:/volume", f"--volume={files}:/files:ro", "--workdir=/volume",
                  self.image, "-c",
                  f"{script} && chgrp -R {pod['spec']['securityContext']['fsGroup']} .")
        return name

    def attempt(self, pod, *command):
        """As `kubectl exec`."""
        return subprocess.run(["docker", "exec", self.name_of(pod), *command],
                              capture_output=True, text=True)

    def run(self, pod, *command):
        return output_of("docker", "exec", self.name_of(pod), *command)
