"""Applies examples/opentofu to a `roundel dev`, changes each of its settings, and destroys it.

The argument is a conda environment with OpenTofu and the AWS provider. scripts/check-opentofu gets
one, and runs this where there is no network but loopback.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from local_cluster import ROOT, Server, dev_server, run

TABLE = {"TableName": "orders"}
RESOURCE = {"ResourceArn": "arn:aws:dynamodb:us-east-1:123456789012:table/orders"}
SCALED = {"ServiceNamespace": "dynamodb"}
KMS_KEY = "arn:aws:kms:us-east-1:123456789012:key/{0:.8}-{0:.4}-{0:.4}-{0:.4}-{0:.12}"
LONGEST_STEP_SECONDS = 600

# The module's variables. The first are its defaults, and the second differ in every one.
FIRST = {
    "recovery_days": 7,
    "kms_key_arn": KMS_KEY.format("1" * 12),
    "denied_actions": ["dynamodb:Scan"],
    "insights_mode": "ACCESSED_AND_THROTTLED_KEYS",
    "scaling": {"min": 5, "max": 500, "percent": 70},
    "index_projection": "ALL",
    "stream_view": "NEW_AND_OLD_IMAGES",
    "expire": True,
    "tags": {"team": "checkout"},
}
SECOND = {
    "recovery_days": 21,
    "kms_key_arn": KMS_KEY.format("2" * 12),
    "denied_actions": ["dynamodb:Scan", "dynamodb:DeleteItem"],
    "insights_mode": "THROTTLED_KEYS",
    "scaling": {"min": 10, "max": 2000, "percent": 50},
    "index_projection": "KEYS_ONLY",
    "stream_view": "KEYS_ONLY",
    "expire": False,
    "tags": {"owner": "payments"},
}


class Module:
    """A copy of the example, so that its state is not left in the repository."""

    def __init__(self, tools: Path, folder: Path, server: Server) -> None:
        self.tofu = tools / "bin/tofu"
        self.folder = folder / "module"
        self.endpoint = f"http://{server.flag('--http')}"
        self.folder.mkdir()
        for file in (ROOT / "examples/opentofu").glob("*.tf"):
            shutil.copy(file, self.folder)
        # The package files the provider under Terraform's registry, and OpenTofu has its own.
        plugins = folder / "plugins"
        shutil.copytree(tools / "plugins/registry.terraform.io", plugins / "registry.opentofu.org",
                        copy_function=os.symlink)
        self.run("init", f"-plugin-dir={plugins}")

    def run(self, *arguments: str) -> None:
        environment = {
            "HOME": str(self.folder),
            "AWS_ACCESS_KEY_ID": "any",
            "AWS_SECRET_ACCESS_KEY": "any",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TF_VAR_endpoint": self.endpoint,
        }
        result = subprocess.run(
            [self.tofu, *arguments, "-no-color", "-input=false"], cwd=self.folder, env=environment,
            capture_output=True, text=True, timeout=LONGEST_STEP_SECONDS)
        if result.returncode != 0:
            sys.exit(f"{result.stdout}{result.stderr}`tofu {' '.join(arguments)}` did not pass")
        summary = ("Apply complete", "Destroy complete", "No changes")
        for line in result.stdout.splitlines():
            if line.startswith(summary):
                print(line, flush=True)

    def call(self, operation: str, body: dict[str, str], service: str = "DynamoDB_20120810") -> Any:
        request = urllib.request.Request(
            self.endpoint, json.dumps(body).encode(), {"X-Amz-Target": f"{service}.{operation}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def call_scaling(self, operation: str, body: dict[str, str]) -> Any:
        return self.call(operation, body, "AnyScaleFrontendService")

    def settings(self) -> dict[str, Any]:
        """What the cluster has, in the shape of the module's variables."""
        table = self.call("DescribeTable", TABLE)["Table"]
        backups = self.call("DescribeContinuousBackups", TABLE)["ContinuousBackupsDescription"]
        [statement] = json.loads(self.call("GetResourcePolicy", RESOURCE)["Policy"])["Statement"]
        denied = statement["Action"]
        insights = self.call("DescribeContributorInsights", TABLE)
        _, target = self.call_scaling("DescribeScalableTargets", SCALED)["ScalableTargets"]
        _, policy = self.call_scaling("DescribeScalingPolicies", SCALED)["ScalingPolicies"]
        expiry = self.call("DescribeTimeToLive", TABLE)["TimeToLiveDescription"]
        tags = self.call("ListTagsOfResource", RESOURCE)["Tags"]
        return {
            "recovery_days": backups["PointInTimeRecoveryDescription"]["RecoveryPeriodInDays"],
            "kms_key_arn": table["SSEDescription"]["KMSMasterKeyArn"],
            "denied_actions": [denied] if isinstance(denied, str) else denied,
            "insights_mode": insights["ContributorInsightsMode"],
            "scaling": {
                "min": target["MinCapacity"],
                "max": target["MaxCapacity"],
                "percent": policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"],
            },
            "index_projection": table["GlobalSecondaryIndexes"][0]["Projection"]["ProjectionType"],
            "stream_view": table["StreamSpecification"]["StreamViewType"],
            "expire": expiry["TimeToLiveStatus"] == "ENABLED",
            "tags": {tag["Key"]: tag["Value"] for tag in tags},
        }

    def apply(self, expected: dict[str, Any]) -> str:
        """Returns the table's id."""
        self.run("apply", "-auto-approve")
        if (found := self.settings()) != expected:
            sys.exit(f"the cluster has {found}, and not {expected}")
        self.run("plan", "-detailed-exitcode")
        return str(self.call("DescribeTable", TABLE)["Table"]["TableId"])


def check(module: Module) -> None:
    table_id = module.apply(FIRST)
    (module.folder / "terraform.tfvars.json").write_text(json.dumps(SECOND))
    if module.apply(SECOND) != table_id:
        sys.exit("the table was replaced, where it should have been changed")
    module.run("destroy", "-auto-approve")
    if left := module.call("ListTables", {})["TableNames"]:
        sys.exit(f"{left} remains")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("encryption", "new-key", folder / "dev.key")
        with dev_server(folder, "--encryption-key", folder / "dev.key") as server:
            check(Module(Path(sys.argv[1]), folder, server.start()))


if __name__ == "__main__":
    main()
