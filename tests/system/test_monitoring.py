"""The alerts and the dashboard in deploy/monitoring, against promtool and a real server."""

import json
import re
import subprocess

import yaml

from local_cluster import ROOT, dev_server, reserve_address, run, wait_until
from secure_harness import UnaryDoor

FOLDER = ROOT / "deploy/monitoring"
ALERTS = [
    rule
    for group in yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
TARGETS = [
    target
    for panel in json.loads((FOLDER / "dashboard.json").read_text())["panels"]
    for target in panel.get("targets", ())
]


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], cwd=FOLDER, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_configuration_and_its_alerts():
    promtool("check", "config", "prometheus.yaml")


def test_every_alert_fires_when_it_should_and_is_documented():
    promtool("test", "rules", "alerts_test.yaml")
    tests = yaml.safe_load((FOLDER / "alerts_test.yaml").read_text())["tests"]
    fired = {
        case["alertname"]
        for test in tests for case in test["alert_rule_test"] if "exp_alerts" in case
    }
    documented = set(re.findall(r"`(Roundel\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    assert fired == documented == {rule["alert"] for rule in ALERTS}


def test_the_queries_of_the_dashboard_are_promql(tmp_path):
    rules = [
        {"record": f"panel{i}", "expr": target["expr"].replace("$__rate_interval", "1m")}
        for i, target in enumerate(TARGETS)
    ]
    (tmp_path / "rules.yaml").write_text(yaml.dump({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yaml")


def test_prometheus_scrapes_every_server_of_the_compose_cluster():
    jobs = yaml.safe_load((FOLDER / "prometheus.yaml").read_text())["scrape_configs"]
    services = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())["services"]
    assert {
        (job["job_name"], target) for job in jobs for target in job["static_configs"][0]["targets"]
    } == {
        (f"roundel-{server[1]}", f"{name}:9100")
        for name in services if (server := re.fullmatch(r"(node|router)\d+", name))
    }


def test_a_server_exports_every_metric_and_label_that_is_used(owned, tmp_path):
    no_s3_server = {"AWS_ENDPOINT_URL_S3": f"http://{reserve_address()}", "no_proxy": "127.0.0.1",
                    "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "ROUNDEL_JOBS": "true"}
    certs = tmp_path / "certs"
    run("certs", "--dir", certs)
    dev = owned(dev_server(tmp_path, "--nodes", 1, "--partitions", 1, "--certs", certs,
                           "--audit-log", tmp_path / "audit"))
    dev.set_variables(no_s3_server).start()
    endpoint = {"ROUNDEL_ENDPOINT": dev.address, "ROUNDEL_CA": str(certs / "ca.pem")}
    # Some series begin with their first event.
    run("table", "create", "songs", "--hash", "id:S", "--global-index", "by_year,hash=year:N",
        env=endpoint)
    run("put", "songs", '{"id": "a", "year": 1965}', env=endpoint)
    run("get", "missing", '{"id": "a"}', env=endpoint, check=False)
    run("backup", "schedule", "--to", "s3://bucket", "--every", "1h", "--keep", "1d", env=endpoint)
    run("table", "update", "songs", "--stream", "new", env=endpoint)
    trigger = {"table_name": "songs", "name": "mailer"}
    assert UnaryDoor(dev, certs).call(None, "CreateTrigger", trigger)[0] is None

    def missing(query, page):
        labels = set(re.findall(r"(\w+)=~?\"", query))
        labels |= set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))))
        samples = {name: "".join(re.findall(rf"^{name}[{{ ].*", page, re.MULTILINE)[:1])
                   for name in re.findall(r"roundel_\w+", query)}
        exported = set(re.findall(r"(\w+)=\"", "".join(samples.values())))
        return [name for name, sample in samples.items() if not sample or not labels <= exported]

    def all_missing():
        page = dev.metrics()
        return [name for user in ALERTS + TARGETS for name in missing(user["expr"], page)]

    try:
        wait_until(lambda: not all_missing(), "the metrics")
    finally:
        assert all_missing() == []
    assert list(missing("sum by (zone) (roundel_leaders) + roundel_none", dev.metrics())) == [
        "roundel_leaders", "roundel_none"
    ]
