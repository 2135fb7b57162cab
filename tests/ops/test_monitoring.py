"""The metrics that warn of trouble, and the alert rules that are shipped for them."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from api.cli import store as store_commands
from infra import clock
from infra.database.base import StoreFull
from tests.harness.manual import section
from tests.harness.releases import ROOT
from tests.harness.services import find_program
from tests.harness.waiting import wait_for

RULES_FILE = ROOT / "deploy/alert-rules.yaml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES_FILE.read_text())["groups"]
    for rule in group["rules"]
}
BACKUP_AGE = "threadlog_backup_age_seconds"


def promtool(*arguments, given=None):
    command = [find_program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def requests(status, route="/api/hooks/{token}"):
    return f'threadlog_request_seconds_count{{route="{route}",status="{status}"}}'


def commits(quick):
    bucket = 'threadlog_commit_seconds_bucket{{le="{}"}}'.format
    return {bucket(0.5): f"0+{quick}x60", bucket(5): "0+100x60", bucket("+Inf"): "0+100x60"}


def lag(state):
    return f'threadlog_projection_lag_events{{name="messages",state="{state}"}}'


HEAD, FREE = "threadlog_log_head", "threadlog_disk_free_bytes"
DISK, STORE = {"threadlog_disk_size_bytes": "10000x200"}, {"threadlog_store_bytes": "1x1700"}
FAILURES, BEHIND = (f'threadlog_webhook_{n}{{webhook="w"}}' for n in ("failures", "lag_events"))
# For each rule: the minute at which to look, series that make it fire, and others that do not. A
# series has a value for each minute.
CASES = {
    "NodeDown": (5, [{"up": "1 0x5"}], [{"up": "1x3 0 0"}]),
    "StoreDown": (5, [{"threadlog_store_up": "1 0x5"}], [{"threadlog_store_up": "1x4 0"}]),
    "RequestsFailing": (
        30,
        [{requests(200): "0+90x60", requests(503): "0+10x60"}],
        [{requests(200): "0+90x60", requests(503): "0+1x60", requests(404): "0+90x60"}],
    ),
    "CommitsSlow": (30, [commits(quick=50)], [commits(quick=99)]),
    "ReadModelStopped": (
        10,
        [{lag("halted"): "3x10"}, {lag("missing"): "0x10"}],
        [{lag("building"): "9000x10", lag("live"): "0x10"}],
    ),
    "ReadModelBehind": (
        20,
        [{lag("live"): "1x20", HEAD: "50x20"}, {lag("live"): "0+90x20", HEAD: "0+100x20"}],
        [
            {lag("live"): "0x20", lag("building"): "50x20", HEAD: "50x20"},
            {lag("live"): "2000x20", HEAD: "2000+60000x20"},
        ],
    ),
    "JobsWaiting": (
        20,
        [{"threadlog_job_age_seconds": "0+60x20"}],
        [{"threadlog_job_age_seconds": "30x20"}],
    ),
    "SealerBehind": (
        15,
        [{"threadlog_sealer_lag_seconds": "0+60x15"}],
        [{"threadlog_sealer_lag_seconds": "0.5x15"}],
    ),
    "BackupOld": (10, [{BACKUP_AGE: "94000+60x10"}], [{BACKUP_AGE: "86400+60x10"}]),
    "BackupMissing": (1600, [STORE], [STORE | {BACKUP_AGE: "_x1400 1x300"}]),
    "DiskLow": (10, [DISK | {FREE: "400x10"}], [DISK | {FREE: "600x10"}]),
    "DiskFilling": (
        120,
        [DISK | {FREE: "3000-5x120"}],
        [DISK | {FREE: "3000-1x120"}, DISK | {FREE: "9900-10x120"}],
    ),
    "WebhookFailing": (30, [{FAILURES: "0+1x30"}], [{FAILURES: "0+1x10 0x20"}]),
    "WebhookBehind": (
        30,
        [{BEHIND: "5000x30", FAILURES: "0x30"}],
        [{BEHIND: "50x30", FAILURES: "0x30"}, {BEHIND: "5000x30", FAILURES: "9x30"}],
    ),
    "WebhookStopped": (
        10,
        [{'threadlog_webhook_paused{webhook="w",reason="gone"}': "1x10"}],
        [{'threadlog_webhook_paused{webhook="w",reason="requested"}': "1x10"}],
    ),
    "HookRefused": (
        40,
        [{requests(403): "_x35 1x5"}, {requests(422): "1x35 2x5"}],
        [
            {requests(403): "1x40", requests(200): "0+5x40", requests(404): "0+5x40"},
            {requests(403): "1x15 _x19 1x5"},
            {requests(403, "/api/users"): "0+5x40"},
        ],
    ),
}


def test_the_rules_and_the_manuals_configuration_are_valid(tmp_path, processes):
    promtool("check", "rules", "--lint-fatal", RULES_FILE)
    for rule in RULES.values():
        assert set(rule["annotations"]) == {"summary", "description"}
        assert rule["labels"]["severity"] in ("warning", "critical")
    config = re.search(r"```yaml\n(.*?)```", section("docs/operations.md", "Monitor"), re.S)[1]
    (tmp_path / "prometheus.yaml").write_text(config)
    (tmp_path / "threadlog-metrics-token").touch()
    shutil.copy(RULES_FILE, tmp_path)
    promtool("check", "config", tmp_path / "prometheus.yaml")


def test_each_rule_fires_and_stays_quiet_when_it_should(tmp_path, processes):
    def scraped(series):
        name, _, labels = series.partition("{")
        return f'{name}{{job="threadlog",instance="node",{labels or "}"}'

    def case(alert, minute, series, fires):
        check = {
            "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
        }
        given = [{"series": scraped(name), "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": given, "promql_expr_test": [check]}

    assert {f"Threadlog{name}" for name in CASES} == set(RULES)
    tests = [
        case(f"Threadlog{name}", minute, series, fires)
        for name, (minute, firing, quiet) in CASES.items()
        for fires, several in ((True, firing), (False, quiet))
        for series in several
    ]
    file = tmp_path / "tests.yaml"
    file.write_text(json.dumps({"rule_files": [str(RULES_FILE)], "tests": tests}))
    promtool("test", "rules", file)


@pytest.mark.sqlite_only
def test_every_metric_that_a_rule_names_is_exported(server, owner):
    server.deployment.run("record-backup")
    families = list(text_string_to_metric_families(owner.get("/metrics").text))
    exported = {one.name for family in families for one in (family, *family.samples)}
    named = set(re.findall(r"threadlog_\w+", json.dumps(RULES)))
    assert named and named - exported == set()
    routes = set(re.findall(r'route="(.*?)"', RULES_FILE.read_text()))
    assert routes <= set(owner.get("/openapi.json").json()["paths"])


def test_promtool_accepts_a_scrape(server, owner, processes):
    server.deployment.run("record-backup")
    scrape = owner.get("/metrics").text
    assert BACKUP_AGE in scrape
    promtool("check", "metrics", given=scrape)


def test_the_stores_size_grows(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel, before = owner.new_channel(), server.metric("threadlog_store_bytes")
    for _ in range(25):
        owner.say(channel, " ".join(os.urandom(4).hex() for _ in range(440)))
    assert 0 < before < server.metric("threadlog_store_bytes") - 50_000
    free, size = (server.metric(f"threadlog_disk_{name}_bytes") for name in ("free", "size"))
    if deployment.postgres:
        assert (free, size) == (None, None)
    else:
        assert 0 < free < size == shutil.disk_usage(deployment.data_dir).total


def test_the_sealers_lag_shows_while_the_worker_stands_still(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()

    def sealer_lag():
        return [server.metric(f"threadlog_sealer_lag_{unit}") for unit in ("events", "seconds")]

    wait_for(lambda: sealer_lag() == [0, 0])
    (worker,) = server.children()
    embedded.freeze(worker)
    first, _ = (clock.to_seconds(owner.say(channel, text)["createdAt"]) for text in "ab")
    before, (events, seconds) = time.time(), sealer_lag()
    assert events == 2 and before <= first + seconds <= time.time()
    worker.resume()
    wait_for(lambda: sealer_lag() == [0, 0])


def test_the_age_is_that_of_the_newest_backup_that_succeeded(
    in_process, tmp_path, monkeypatch, processes
):
    server, hour_ago = in_process.serve(), int(time.time()) - 3600
    in_process.refusal("backup", tmp_path / "no such folder" / "backup")
    assert "future" in in_process.refusal("record-backup", "--at", "2999-01-01")
    assert "--at is not a date" in in_process.refusal("record-backup", "--at", "yesterday")
    assert server.metric(BACKUP_AGE) is None
    for at in (hour_ago, hour_ago - 3600):
        in_process.run("record-backup", "--at", clock.from_seconds(at))
        assert 3600 <= server.metric(BACKUP_AGE) <= time.time() - hour_ago
    in_process.run("backup", tmp_path / "backup")
    assert server.metric(BACKUP_AGE) < 3600

    def full(*_):
        raise StoreFull("the disk is full")

    monkeypatch.setattr(store_commands, "execute", full)
    assert "could not be recorded" in in_process.run("backup", tmp_path / "rescued").stderr
    assert (tmp_path / "rescued").exists()
