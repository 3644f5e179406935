"""The metrics, the alert rules, the dashboard and their manual agree with each other."""

import json
import re
import subprocess

from harness import ROOT
from harness.admin import Admin

RULES = ROOT / "etc/prometheus/outboxd.rules.yml"
DASHBOARD = ROOT / "etc/grafana/outboxd.json"
ALERT_TESTS = sorted(ROOT.glob("tests/alerts/*.test.yml"))
MANUAL = ROOT / "docs/monitoring.md"
METRIC = re.compile(r"\boutboxd_\w+")


def promtool(*arguments, text=""):
    done = subprocess.run(["promtool", *map(str, arguments)], input=text, text=True,
                          capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_relay_exports_what_the_others_name(outboxd, db, receiver, authority):
    admin = Admin()
    tls = dict(zip(("cert_file", "key_file"), authority.issue("client")))
    outboxd.configure(admin=admin.config, defaults={"url": receiver.url},
                      streams={"audit": {"http": {"tls": tls}}, "Web-hook_2.eu": {}},
                      endpoints={"types": {"webhook": {}}},
                      database={"url": db.url, "poll_interval": "50ms"})
    outboxd.migrate()
    db.execute("ALTER TABLE outbox.queue SET (autovacuum_enabled = off)")
    db.emit(3)
    outboxd.start()
    admin.wait_ready()
    admin.wait_for_metric('outboxd_delivered_total{stream="Web-hook_2.eu"}', 3)
    admin.wait_for_metric('outboxd_problem{kind="autovacuum_off",subject="outbox.queue"}', 1)

    scrape = admin.text("/metrics")
    promtool("check", "metrics", text=scrape)
    samples = {sample.partition("{")[0] for sample in admin.metrics()}
    for user in (RULES, DASHBOARD):
        assert set() < set(METRIC.findall(user.read_text())) <= samples
    assert set(METRIC.findall(MANUAL.read_text())) == set(re.findall(r"# TYPE (\w+)", scrape))

    example = json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.S)[1])
    status = json.loads(admin.text("/status"))
    assert list(status) == list(example)
    assert list(status["streams"][0]) == list(example["streams"][0])
    assert list(status["problems"][0]) == list(example["problems"][0])


def test_alerts_fire_when_they_should():
    promtool("check", "rules", RULES)
    promtool("test", "rules", *ALERT_TESTS)


def test_every_alert_is_tested_and_explained():
    def alerts(*paths):
        return set(re.findall(r"\bOutboxd[A-Z]\w+", "".join(path.read_text() for path in paths)))
    assert set() < alerts(RULES) == alerts(MANUAL) == alerts(*ALERT_TESTS)


def test_every_kind_of_problem_is_explained_and_fires_an_alert(tmp_path):
    table = re.search(r"(?ms)^\| `kind` .*?^$", MANUAL.read_text())[0]
    kinds = re.findall(r"(?m)^\| `(\w+)`", table)[1:]
    in_c = "".join(path.read_text() for path in ROOT.glob("src/*/*.c"))
    in_sql = "".join(path.read_text() for path in ROOT.glob("src/store/sql/routines/*.sql"))
    checks = "".join(re.findall(r"(?s)RETURNS TABLE \(kind text, subject text.*?\$\$;", in_sql))
    trigger_state = re.search(r"(?s)FUNCTION @schema@.trigger_state\(.*?\$\$;", in_sql)[0]
    only_in_status = "relay_silent"
    assert {*kinds, only_in_status} == {
        *re.findall(r'problems_add\(\w+, "(\w+)"', in_c),
        *(f"trigger_{state}"
          for state in re.findall(r"(?:THEN|ELSE) '(?!ok)(\w+)'", trigger_state)),
        *re.findall(r"(?:SELECT|DISTINCT|THEN|ELSE) '([a-z_]+)'(?! \|\| state)", checks)}

    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [{
            "interval": "1m",
            "input_series": [{"series": f'outboxd_problem{{job="{kind}", kind="{kind}"}}',
                              "values": "1x300"} for kind in kinds],
            "promql_expr_test": [{
                "expr": 'count by (job) (ALERTS{alertstate="firing", job!=""})', "eval_time": "5h",
                "exp_samples": [{"labels": f'{{job="{kind}"}}', "value": 1} for kind in kinds],
            }]}]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_dashboard_asks_valid_queries(tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "1m")
               for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel["targets"]]
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    assert rules
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")
