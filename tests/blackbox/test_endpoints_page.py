"""Runs the examples of docs/webhooks.md and the pages on endpoints, under the guide's grant."""

import json
import sys

import psycopg2.errors
import pytest

from harness import ROOT, wait_until
from harness.manual import blocks
from test_producers import PROGRAMS, Shop

GUIDE = (ROOT / "docs/webhooks.md").read_text()
PAGE = (ROOT / "docs/endpoints.md").read_text()
GRANT, ADD, EMIT, SETTINGS_PAGE, DELETE = blocks(GUIDE, "sql")
(POLICY,) = blocks((ROOT / "docs/endpoint-security.md").read_text(), "sql")


@pytest.fixture
def shop(outboxd, db, receiver):
    application = Shop(outboxd, db, receiver)
    file = blocks(GUIDE, "yaml")[0]
    outboxd.configure(f"database: {{url: '{db.url}', poll_interval: 50ms}}\n"
                      + file.replace("#allow", "allow").replace("#schemes: [", "schemes: [https, "))
    outboxd.migrate()
    application.set_up()
    db.execute(GRANT.replace("TO shop", f"TO {application.role}"))
    return application


def add(shop):
    return shop.sql(ADD.replace("https://hooks.acme.example", shop.receiver.url))


def test_the_page_lists_the_columns(shop):
    for column in shop.db.column("SELECT attname FROM pg_attribute "
                                 "WHERE attrelid = 'outbox.endpoints'::regclass AND attnum > 0"):
        assert f"`{column}`" in PAGE[PAGE.index("## The table"):]


def test_a_settings_page_in_sql(shop, outboxd, receiver):
    outboxd.start()
    add(shop)
    shop.sql(EMIT)
    wait_until(lambda: shop.sql("SELECT * FROM outbox.attempts"), "the attempt")
    shown = shop.db.psql(SETTINGS_PAGE, shop.role)
    assert f"{receiver.url}/orders" in shown and "accepted" in shown and "whsec_" in shown

    events = receiver.wait_for_events(3)
    assert sorted((event["action"], event["tenant"], event.get("test")) for event in events) == [
        ("order.paid", "acme", None), ("order.paid", "acme", None), ("outboxd.ping", "acme", True)]
    shop.sql(DELETE)
    assert shop.sql("SELECT * FROM outbox.endpoint_health") == []


def test_a_settings_page_in_django(shop, outboxd, receiver):
    outboxd.start()
    shop.write("shop/__init__.py", "")
    shop.write("shop/models.py", *blocks(GUIDE, "python"))
    seen = json.loads(shop.run(sys.executable, PROGRAMS / "django_settings_page.py", receiver.url))
    assert seen["errors"] == {"url": ["url must start with https:// or http://"]}
    first, rotated, after_stale_save = seen["secrets"]
    assert first.startswith("whsec_") and first != rotated == after_stale_save
    assert seen["attempts"] == [[seen["test"], 200]]
    assert [request.path for request in receiver.requests] == ["/django"]


@pytest.mark.parametrize("program", [("/usr/bin/ruby", "rails_endpoints.rb"),
                                     (sys.executable, "sqlalchemy_endpoints.py")],
                         ids=["rails", "sqlalchemy"])
def test_other_orms_keep_the_secret_through_saves_and_upserts(shop, program):
    secret, *later = shop.run(program[0], PROGRAMS / program[1]).split()
    assert secret.startswith("whsec_") and later == [secret] * 2
    assert shop.sql("SELECT * FROM outbox.endpoint_health") == []


def test_the_grant_allows_no_more_than_the_page_says(shop):
    add(shop)
    stranger = shop.db.role("stranger")
    shop.db.execute(f"GRANT USAGE ON SCHEMA outbox TO {stranger}")
    for role, statement in [
        *((shop.role, f"SELECT * FROM outbox.{name}") for name in (
            "endpoint_streams", "endpoint_states", "stream_health", "erase_tenant('acme')",
            "count_pending(1)")),
        *((stranger, f"SELECT outbox.{call}") for call in (
            "rotate_secret('acme', 'ep:orders')", "send_test('acme', 'ep:orders')",
            "resend('acme', 'ep:orders', 'a')", "recover('acme', 'ep:orders', now())",
            "enable_endpoint('acme', 'ep:orders')", "count_pending(1000000000)",
            "name_of_stream(1000000000)")),
    ]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            shop.db.execute(statement, user=role)


@pytest.mark.parametrize("forced", [False, True])
def test_a_policy_confines_the_page_and_hides_nothing_from_the_relay(shop, db, outboxd, forced):
    add(shop)
    db.execute(POLICY.replace(" shop", f" {shop.role}"))
    if forced:
        db.execute("ALTER TABLE outbox.endpoints FORCE ROW LEVEL SECURITY")
    shop.sql(EMIT)
    outboxd.drain()
    assert shop.receiver.ids() == ["acme:order-1042-paid"]

    for tenant, rows in (("acme", 1), ("globex", 0)):
        for relation in ("outbox.endpoints", "my_endpoint_health", "my_attempts"):
            assert len(shop.sql(f"SET app.tenant = {tenant}; SELECT * FROM {relation}")) == rows
    if forced:
        for call in ("rotate_secret('acme', 'ep:orders')", "erase_tenant('acme')"):
            with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="policy hides"):
                db.execute(f"SELECT outbox.{call}")
    shop.sql(f"SET app.tenant = acme; {DELETE}")
    assert db.query("SELECT * FROM outbox.endpoint_health") == []
