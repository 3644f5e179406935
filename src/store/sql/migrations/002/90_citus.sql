-- On the coordinator of a Citus cluster: its workers, each of which has an outbox of its own. Citus
-- forgets a worker that is removed, but its row here stays until that outbox is empty.
CREATE TABLE @schema@.nodes (
    group_id int PRIMARY KEY, -- Citus's number for the worker, which a change of address keeps
    host     text NOT NULL,
    port     int NOT NULL
);
