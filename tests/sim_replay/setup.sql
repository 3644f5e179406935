-- Fits a migrated database for the replay. The routines stay as they are, but for their clock.

CREATE SCHEMA sim;

-- The simulation counts microseconds from PostgreSQL's own epoch, and writes NULL as 0.
CREATE FUNCTION sim.moment(us bigint) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz '2000-01-01 UTC' + us * interval '1 microsecond';

CREATE FUNCTION sim.us(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE
RETURN coalesce(extract(epoch FROM moment - sim.moment(0)) * 1000000, 0);

CREATE FUNCTION sim.now() RETURNS timestamptz LANGUAGE sql STABLE
RETURN sim.moment(current_setting('sim.now_us')::bigint);

SELECT regexp_replace(pg_get_functiondef(oid), '\m(now|clock_timestamp)\(\)', 'sim.now()', 'g')
FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace \gexec

-- The model gives each event its position, time and size.
ALTER TABLE outbox.events DISABLE TRIGGER stamp_event;

CREATE FUNCTION sim.seqs(seqs int8multirange) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(' ' || seq, '' ORDER BY seq), '') FROM outbox.members(seqs) seq);

-- What tables.c writes of the model.
CREATE FUNCTION sim.tables() RETURNS text LANGUAGE plpgsql SET search_path = outbox AS $$
BEGIN
    RETURN concat(
        'queue', (SELECT string_agg(' ' || seq, '' ORDER BY seq) FROM fresh_deliveries), E'\n',
        'receipts', (SELECT string_agg(' ' || seq, '' ORDER BY seq)
                     FROM (SELECT DISTINCT generate_series(lower(run), upper(run) - 1)
                           FROM receipts, unnest(seqs) run) r (seq)), E'\n',
        'skips', (SELECT string_agg(' ' || seq, '' ORDER BY seq)
                  FROM (SELECT DISTINCT generate_series(lower(run), upper(run) - 1)
                        FROM skips, unnest(seqs) run) k (seq)), E'\n',
        'dead', (SELECT string_agg(' ' || seq, '' ORDER BY seq) FROM dead), E'\n',
        (SELECT string_agg(format(
            E'waiting %s: leased %s, due %s, tried %s, attempts %s, cap %s, '
            'refused %s, refusals %s\n',
            seq, leased::int, sim.us(due_at), sim.us(tried_at), attempts, coalesce(cap, 0),
            sim.us(refused_at), refusals), '' ORDER BY seq) FROM waiting),
        (SELECT string_agg(format(E'lease %s.%s: retried %s, holds%s\n', relay, number,
                                  retried::int, sim.seqs(seqs)), '' ORDER BY relay, number)
         FROM leases),
        (SELECT string_agg(format(E'relay %s: generation %s, expires %s\n', id, generation,
                                  sim.us(expires_at)), '' ORDER BY id) FROM relays),
        (SELECT format(
            E'stream: paused %s, owner %s, rate spent to %s, accepted %s\n'
            'breaker: open %s, error %s, failures %s, hold %s, asked %s, probe %s.%s\n'
            'refusals: refusing %s, grace %s\n',
            paused::int, coalesce(owner, 0), sim.us(rate_spent_to),
            sim.us((SELECT max(delivered_at) FROM receipts)),
            (opened_at IS NOT NULL)::int, (last_error IS NOT NULL)::int, failures,
            sim.us(hold_until), sim.us(asked_until), coalesce(probe_relay, 0),
            coalesce(probe_lease, 0), refusing::int, sim.us(grace_until)) FROM stream_state));
END $$;

-- A simulated crash puts back a copy of the tables, since a real one could not be told what to lose.
CREATE TABLE sim.copied (name) AS
SELECT unnest('{queue, waiting, leases, receipts, skips, dead, relays, stream_state}'::text[]);

SELECT format('CREATE TABLE sim.%1$s (LIKE outbox.%1$s)', name) FROM sim.copied \gexec

CREATE PROCEDURE sim.copy_tables(source text, target text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT string_agg(format('DELETE FROM %2$s.%3$s; INSERT INTO %2$s.%3$s TABLE %1$s.%3$s',
                                      source, target, name), ';') FROM sim.copied);
END $$;

CREATE PROCEDURE sim.begin_run() LANGUAGE plpgsql SET search_path = outbox AS $$
BEGIN
    TRUNCATE events, queue, waiting, leases, receipts, skips, dead, relays, stream_state;
    TRUNCATE erased;
    INSERT INTO stream_state (stream) SELECT id FROM streams;
    ALTER SEQUENCE event_seq RESTART;
END $$;
