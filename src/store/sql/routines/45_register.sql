-- A filter's patterns, where only `*` is special, as LIKE patterns.
CREATE OR REPLACE FUNCTION @schema@.like_patterns(patterns jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT replace(regexp_replace(pattern, E'[\\\\%_]', E'\\\\\\&', 'g'), '*', '%')
                 FROM jsonb_array_elements_text(patterns) pattern)
$$;

-- NULL for a definition that admits every event, with a tenant or without.
CREATE OR REPLACE FUNCTION @schema@.tenant_patterns(definition jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN definition -> 'tenants' <> 'null'
                THEN @schema@.like_patterns(definition -> 'tenants') END
$$;

-- The highest position in use. Deliveries and receipts outlive a deleted event for a while, and a
-- new event with the same position would collide with them.
CREATE OR REPLACE FUNCTION @schema@.newest_position() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT greatest(
        (SELECT max(seq) FROM @schema@.events),
        (SELECT max(greatest(@schema@.newest_fresh(s.id, 0),
                             (SELECT max(seq) FROM @schema@.waiting WHERE stream = s.id),
                             (SELECT max(seq) FROM @schema@.dead WHERE stream = s.id)))
         FROM @schema@.streams s),
        (SELECT max(seq) FROM @schema@.queue WHERE stream > 4 AND predates_index IS NULL),
        (SELECT max(seq) FROM @schema@.waiting WHERE @schema@.is_endpoint(stream)),
        (SELECT max(seq) FROM @schema@.dead WHERE @schema@.is_endpoint(stream)),
        (SELECT max(upper(seqs)) - 1 FROM @schema@.leases),
        (SELECT max(upper(seqs)) - 1 FROM @schema@.receipts
         WHERE block = (SELECT max(block) FROM @schema@.receipts)),
        (SELECT max(upper(seqs)) - 1 FROM @schema@.skips
         WHERE block = (SELECT max(block) FROM @schema@.skips)))
$$;

-- Moves a sequence up to p_used. Another relay may do so first, and the sequence's users go on from
-- there, so it is read again under a lock and never set back.
CREATE OR REPLACE FUNCTION @schema@.advance_sequence(p_sequence regclass, p_used bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_used > coalesce(pg_sequence_last_value(p_sequence), 0) THEN
        PERFORM pg_advisory_xact_lock(hashtext('outboxd sequence'), '@schema@.events'::regclass::int);
        PERFORM setval(p_sequence, p_used) WHERE p_used > coalesce(pg_sequence_last_value(p_sequence), 0);
    END IF;
END $$;

-- Logical replication and data-only copies bring the rows but not the sequences.
CREATE OR REPLACE FUNCTION @schema@.repair_sequence() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM advance_sequence('@schema@.event_seq', newest_position());
    PERFORM advance_sequence('@schema@.attempt_request_id', (SELECT max(id) FROM attempt_requests));
    PERFORM advance_sequence('@schema@.endpoint_stream_id',
                             (SELECT max(stream) FROM stream_state WHERE is_endpoint(stream)));
END $$;

-- What differs between two definitions of a stream: {"key": {"from": old, "to": new}}.
CREATE OR REPLACE FUNCTION @schema@.definition_changes(p_old jsonb, p_new jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(
        jsonb_object_agg(key, jsonb_build_object('from', p_old -> key, 'to', p_new -> key)), '{}')
    FROM jsonb_object_keys(p_old || p_new) key
    WHERE p_old -> key IS DISTINCT FROM p_new -> key
$$;

-- Notes where a stream sends: {origin, digest of the URL}, or NULL if the caller cannot know.
-- Returns the change in the form of definition_changes, which names only the origins.
CREATE OR REPLACE FUNCTION @schema@.note_destination(p_stream int, p_destination jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    known jsonb := (SELECT destination FROM stream_state WHERE stream = p_stream);
BEGIN
    UPDATE stream_state SET destination = p_destination
    WHERE stream = p_stream AND p_destination IS NOT NULL AND p_destination IS DISTINCT FROM known;
    RETURN CASE WHEN known <> p_destination
                THEN jsonb_build_object('url', jsonb_build_object('from', known -> 'origin',
                                                                  'to', p_destination -> 'origin'))
                ELSE '{}' END;
END $$;

-- A backlog belongs to the stream's name, whatever becomes of its URL and its filter. Says so if
-- p_changes touch either and there is a backlog; otherwise NULL.
CREATE OR REPLACE FUNCTION @schema@.backlog_warning(p_stream int, p_changes jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    most CONSTANT int := 100000;
    old_origin text := p_changes #>> '{url, from}';
    new_origin text := p_changes #>> '{url, to}';
    consequence text := concat_ws(' and ',
        CASE WHEN p_changes ?| '{allow, deny, tenants}' THEN 'was queued under the old filter' END,
        CASE WHEN new_origin = old_origin THEN 'goes to the new URL on ' || new_origin
             WHEN new_origin <> old_origin THEN format('goes to %s, not to %s', new_origin, old_origin)
             ELSE 'is still sent' END);
    events int;
BEGIN
    IF NOT p_changes ?| '{url, allow, deny, tenants}' THEN
        RETURN NULL;
    END IF;
    SELECT count(*) INTO events FROM (SELECT FROM pending WHERE stream = p_stream LIMIT most) p;
    RETURN CASE WHEN events > 0 THEN format(
        'its backlog of %s%s event%s %s', CASE WHEN events = most THEN 'at least ' END, events,
        CASE WHEN events > 1 THEN 's' END, consequence) END;
END $$;

-- A stale file, or an old printed migration, changes what is queued for a relay that goes on
-- running. Says so if a living relay has the stream with other settings; otherwise NULL.
CREATE OR REPLACE FUNCTION @schema@.running_relay_warning(p_name text, p_definition jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('the relay on %s (pid %s) runs with other settings (%s), and what is queued now '
                  'follows this registration; reload the relay if its file is the older one, or '
                  'else migrate again with its file', host, pid,
                  (SELECT string_agg(key, ', ' ORDER BY key) FROM jsonb_object_keys(
                       @schema@.definition_changes(definitions -> p_name, p_definition)) key))
    FROM @schema@.relays WHERE expires_at > now() AND definitions -> p_name <> p_definition
    ORDER BY started_at LIMIT 1
$$;

-- For a stream that is no longer ordered: what was parked behind its aggregate is due.
CREATE OR REPLACE FUNCTION @schema@.end_order(p_stream int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_stream(p_stream);
    UPDATE waiting SET due_at = now() WHERE stream = p_stream AND due_at IS NULL;
END $$;

-- Stores a stream's definition. p_known is its row so far, all NULL for a new stream.
CREATE OR REPLACE FUNCTION @schema@.define_stream(
    p_id int, p_name text, p_known @schema@.streams, p_wanted jsonb
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO streams (id, name, enabled, allow, deny, tenants, max_pending, definition)
    VALUES (p_id, p_name, (p_wanted -> 'enabled')::boolean,
            like_patterns(p_wanted -> 'allow'), like_patterns(p_wanted -> 'deny'),
            tenant_patterns(p_wanted), (p_wanted -> 'max_pending')::bigint, p_wanted)
    ON CONFLICT (id) DO UPDATE
        SET enabled = excluded.enabled, removed = false, allow = excluded.allow,
            deny = excluded.deny, tenants = excluded.tenants, max_pending = excluded.max_pending,
            definition = p_wanted
        WHERE streams.removed = p_known.removed; -- a `remove` since p_known was read stands
    INSERT INTO stream_state (stream) VALUES (p_id) ON CONFLICT DO NOTHING;

    IF p_known.removed THEN
        UPDATE stream_state
        SET paused = false, failures = 0, hold_until = NULL, asked_until = NULL,
            opened_at = NULL, last_error = NULL
        WHERE stream = p_id;
    END IF;
    IF (p_known.definition -> 'ordered')::boolean AND NOT (p_wanted -> 'ordered')::boolean THEN
        PERFORM end_order(p_id);
    END IF;
    PERFORM notify_relays('state');
END $$;

-- Makes the streams those of a file: {"name": {enabled, allow, deny, tenants, ordered, max_pending,
-- overflow}}. p_destinations is {"name": what note_destination takes}.
--
-- Returns every stream with what happened to it: 'added', 'changed', 'same', 'absent' (not in the
-- file) or 'removed' (in the file, but only p_migrating brings it back). A changed stream has its
-- `changes`, and may have a `warning`, which is also raised for those who run a printed script.
CREATE OR REPLACE FUNCTION @schema@.register(
    p_streams jsonb, p_notify boolean, p_migrating boolean, p_destinations jsonb, p_types jsonb
) RETURNS TABLE (stream_id int, stream_name text, change text, changes jsonb, warning text)
LANGUAGE plpgsql AS $$
DECLARE
    wanted jsonb;
    known @schema@.streams;
BEGIN
    PERFORM require_relay_grants();
    PERFORM pg_advisory_xact_lock(hashtext('outboxd register'), '@schema@.streams'::regclass::int);

    PERFORM repair_sequence(), nextval('@schema@.registered_here');
    INSERT INTO settings (notify) VALUES (p_notify)
    ON CONFLICT (one) DO UPDATE SET notify = p_notify WHERE settings.notify <> p_notify;
    PERFORM register_endpoint_types(p_types);

    RETURN QUERY SELECT id, name, 'absent', NULL::jsonb, NULL FROM streams
                 WHERE NOT removed AND NOT p_streams ? name;

    FOR stream_name, wanted IN
        SELECT key, value FROM jsonb_each(p_streams) LEFT JOIN streams ON name = key ORDER BY id, key
    LOOP
        SELECT * INTO known FROM streams WHERE name = stream_name;
        stream_id := coalesce(known.id, (SELECT max(id) + 1 FROM streams), 1);
        change := CASE WHEN known.id IS NULL OR (known.removed AND p_migrating) THEN 'added'
                       WHEN known.removed THEN 'removed'
                       WHEN known.definition = wanted THEN 'same'
                       ELSE 'changed' END;
        IF change IN ('added', 'changed') THEN
            PERFORM define_stream(stream_id, stream_name, known, wanted);
        END IF;

        changes := note_destination(stream_id, p_destinations -> stream_name);
        IF change = 'changed' OR (change = 'same' AND changes <> '{}') THEN
            change := 'changed';
            changes := changes || definition_changes(known.definition, wanted);
            warning := nullif(concat_ws('; ', backlog_warning(stream_id, changes),
                CASE WHEN p_migrating THEN running_relay_warning(stream_name, wanted) END), '');
        ELSE
            changes := NULL;
            warning := NULL;
        END IF;
        IF warning IS NOT NULL THEN
            RAISE WARNING 'stream %: %', stream_name, warning;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

-- After a stream's settings have changed, what failed under the old ones is no reason to wait.
-- The search for such deliveries is bounded; any that it misses keep their time.
CREATE OR REPLACE FUNCTION @schema@.end_waits(p_stream int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_stream(p_stream);
    UPDATE stream_state SET hold_until = NULL, asked_until = NULL
    WHERE stream = p_stream AND hold_until > now();
    UPDATE waiting SET due_at = now()
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (SELECT ctid, tried_at FROM waiting
                          WHERE stream = p_stream AND NOT leased AND due_at > now()
                          ORDER BY due_at LIMIT 20000) w
        WHERE tried_at IS NOT NULL));
END $$;
