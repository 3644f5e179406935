"""An application on a Citus cluster, which the fixture `shop` offers."""

import threading
from collections import Counter
from contextlib import contextmanager

import psycopg2

from .admin import Admin
from .wait import wait_until

TABLES = """
    CREATE TABLE messages (shop int, id uuid DEFAULT gen_random_uuid(), action text DEFAULT 'sent',
                           payload jsonb DEFAULT '{}', PRIMARY KEY (shop, id));
    CREATE TABLE orders (shop int, id int, total int, card text, PRIMARY KEY (shop, id));
    SELECT create_distributed_table('messages', 'shop');
    SELECT create_distributed_table('orders', 'shop');
"""


class Shop:
    """A cluster with the tables above, the program, and a receiver for its stream `audit`."""

    def __init__(self, citus, outboxd, receiver):
        self.citus, self.outboxd, self.receiver = citus, outboxd, receiver
        self.db = citus.coordinator
        self.admin = Admin()
        self.db.psql(TABLES)
        self.configure()

    def configure(self, streams=None, **database):
        audit = {"url": self.receiver.url, "retry": {"base": "50ms"}}
        self.outboxd.configure(database={"citus": True, "poll_interval": "100ms", **database},
                               admin=self.admin.config, streams=streams or {"audit": audit})

    def adopt(self):
        self.outboxd.run("migrate")
        self.outboxd.run("adopt", "messages")

    def start(self):
        relay = self.outboxd.start()
        self.admin.wait_ready()
        return relay

    def send(self, node, count=1):
        """Commits messages that are stored on this worker, and returns their ids."""
        return self.db.column("INSERT INTO messages (shop) SELECT %s FROM generate_series(1, %s) "
                              "RETURNING id::text", self.citus.key_on("messages", node), count)

    def assert_each_message_arrived_once(self):
        committed = self.db.column("SELECT id::text FROM messages")
        assert committed
        wait_until(lambda: set(committed) <= set(self.receiver.ids()), "every message")
        arrived = [event["id"] for event in self.receiver.events() if event["action"] == "sent"]
        assert Counter(arrived) == Counter(committed)

    @contextmanager
    def writing(self):
        """Meanwhile, transactions that span the shards commit; every fifth is rolled back."""
        stop, failures, rounds = threading.Event(), [], [0]

        def write():
            connection = self.db.connect()
            try:
                while not stop.wait(0.01):
                    rounds[0] += 1
                    connection.cursor().execute(
                        "INSERT INTO messages (shop) VALUES (1), (2), (3), (6);"
                        "INSERT INTO orders VALUES (1, %(n)s, 1), (2, %(n)s, 1), (3, %(n)s, 1)",
                        {"n": rounds[0]})
                    connection.commit() if rounds[0] % 5 else connection.rollback()
            except psycopg2.Error as error:
                failures.append(error)

        def wait_for_rounds():
            wanted = rounds[0] + 10
            wait_until(lambda: failures or rounds[0] > wanted, "more transactions")

        writer = threading.Thread(target=write)
        writer.start()
        try:
            wait_for_rounds()
            yield
            wait_for_rounds()
        finally:
            stop.set()
            writer.join()
        assert not failures


def events_on(node):
    return node.scalar("SELECT count(*) FROM outbox.events")
