-- An outbox table as people write it. Alone, it is the bare table that producers are compared with.
CREATE TABLE {table} (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action text NOT NULL,
    occurred_at timestamptz NOT NULL DEFAULT now(),
    aggregate_id text,
    payload json NOT NULL
);
