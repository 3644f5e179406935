-- The triggers on `endpoints`. They run as the owner in the application's transaction, keep
-- endpoint_streams, and leave whatever concerns a relay's rows to 48_endpoint_requests.sql.

-- 256 bits, hashed from the server's strong random source.
CREATE OR REPLACE FUNCTION @schema@.new_secret() RETURNS text LANGUAGE sql AS $$
    SELECT 'whsec_' || encode(sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
                                     || uuid_send(gen_random_uuid())), 'base64')
$$;

-- Recognises a secret that the database has only in sealed form, or has no longer.
CREATE OR REPLACE FUNCTION @schema@.secret_digest(p_endpoint text, p_secret text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT ('x' || left(encode(sha256(textsend(p_endpoint || ' ' || p_secret)), 'hex'), 12))
           ::bit(48)::bigint
$$;

CREATE OR REPLACE FUNCTION @schema@.ask_relays(
    p_stream int, p_command text, p_from bigint DEFAULT NULL, p_beyond bigint DEFAULT NULL,
    p_since timestamptz DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO endpoint_requests (stream, command, from_seq, beyond_seq, since)
    VALUES (p_stream, p_command, p_from, p_beyond, p_since);
    PERFORM request_notify('state');
END $$;

-- ORMs write NULL, '' or JSON's null for what was left unset.
CREATE OR REPLACE FUNCTION @schema@.with_defaults(INOUT e @schema@.endpoints, p_old @schema@.endpoints)
LANGUAGE plpgsql AS $$
BEGIN
    e.id := coalesce(nullif(e.id, ''), p_old.id, 'ep:' || new_id());
    e.secret := nullif(e.secret, '');
    e.match := nullif(e.match, 'null');
    e.secret_headers := nullif(e.secret_headers, 'null');
    e.headers := nullif(e.headers, 'null');
    e.settings := nullif(e.settings, 'null');
    e.enabled := coalesce(e.enabled, p_old.enabled, true);
    e.paused := coalesce(e.paused, p_old.paused, false);
    e.created_at := coalesce(e.created_at, p_old.created_at, now());

    -- The table's own constraints would quote the whole row, with its secret.
    IF (e.tenant <> '' AND e.type <> '' AND e.url <> '') IS NOT TRUE THEN
        PERFORM refuse_endpoint(CASE WHEN (e.tenant <> '') IS NOT TRUE THEN 'tenant'
                                     WHEN (e.type <> '') IS NOT TRUE THEN 'type' ELSE 'url' END,
                                'is missing');
    END IF;
END $$;

-- An upsert passes through here before it turns out to be an update, so the rest of a new row is
-- checked only once it is inserted.
CREATE OR REPLACE FUNCTION @schema@.prepare_new_endpoint() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    definition jsonb;
    present_tenant text;
BEGIN
    NEW := with_defaults(NEW, NULL);
    SELECT tenant INTO present_tenant FROM endpoint_streams WHERE endpoint = NEW.id;
    IF present_tenant = NEW.tenant THEN
        RETURN NEW; -- with a generated secret, an upsert would replace the customer's
    ELSIF FOUND THEN
        RAISE unique_violation USING MESSAGE = 'id belongs to an endpoint of another tenant',
            SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, CONSTRAINT = 'endpoints_pkey';
    END IF;

    SELECT t.definition INTO definition FROM endpoint_types t WHERE name = NEW.type AND NOT retired;
    IF NOT FOUND THEN
        PERFORM refuse_endpoint('type', coalesce(
            'must be one of ' || string_agg(name, ', ' ORDER BY name),
            'is unknown: add it to endpoints.types in the file, and run `outboxd migrate`'))
        FROM endpoint_types WHERE NOT retired;
    END IF;
    PERFORM check_size('id', NEW.id, definition #> '{limits, name_bytes}'),
            check_size('tenant', NEW.tenant, definition #> '{limits, name_bytes}');
    IF NEW.id NOT LIKE 'ep:_%' OR has_control_character(NEW.id) THEN
        PERFORM refuse_endpoint('id', 'must start with ep: and go on with one line of text');
    END IF;
    IF NEW.secret IS NULL AND (definition -> 'signs')::boolean THEN
        NEW.secret := new_secret();
    END IF;
    RETURN NEW;
END $$;

-- Only a trigger's definition can tell which columns an UPDATE names. These two fire just before
-- prepare_changed_endpoint, and leave it the answer.
CREATE OR REPLACE FUNCTION @schema@.note_given_column() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('outboxd.given_' || TG_ARGV[0], OLD.id, true);
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION @schema@.take_given(p_column text, p_endpoint text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('outboxd.given_' || p_column, true) = p_endpoint THEN
        PERFORM set_config('outboxd.given_' || p_column, '', true);
        RETURN true;
    END IF;
    RETURN false;
END $$;

-- Keeps a stale save from undoing a rotation or a sealing, and a stored credential from following
-- a URL to another server.
CREATE OR REPLACE FUNCTION @schema@.prepare_changed_endpoint() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    gives_secret boolean := take_given('secret', OLD.id);
    gives_headers boolean := take_given('secret_headers', OLD.id);
    definition jsonb := (SELECT definition FROM endpoint_types WHERE name = OLD.type);
    stored @schema@.endpoint_streams;
    moves boolean;
    moves_token boolean;
    age int; -- 1: the present secret; more: an earlier one; NULL: a new one
BEGIN
    NEW := with_defaults(NEW, OLD);
    IF (NEW.id, NEW.tenant, NEW.type) <> (OLD.id, OLD.tenant, OLD.type) THEN
        PERFORM refuse_endpoint(CASE WHEN NEW.id <> OLD.id THEN 'id'
                                     WHEN NEW.tenant <> OLD.tenant THEN 'tenant' ELSE 'type' END,
                                'cannot be changed; create another endpoint');
    END IF;
    SELECT * INTO stored FROM endpoint_streams WHERE endpoint = OLD.id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NEW; -- it was inserted with the triggers disabled, and is taken as new
    END IF;

    moves := NEW.url <> OLD.url AND origin_of(NEW.url) IS DISTINCT FROM origin_of(OLD.url);
    moves_token := (definition -> 'needs_secret')::boolean AND NOT (definition -> 'signs')::boolean
        AND (moves OR EXISTS (SELECT FROM unnest('{token_url, endpoint}'::text[]) setting
                              WHERE origin_of(NEW.settings ->> setting)
                                    IS DISTINCT FROM origin_of(OLD.settings ->> setting)));

    gives_secret := (gives_secret OR NEW.secret IS DISTINCT FROM OLD.secret)
        AND NEW.secret IS NOT NULL AND NOT is_sealed(NEW.secret);
    age := array_position(stored.secret_digests, secret_digest(NEW.id, NEW.secret));
    IF gives_secret AND age > 1 AND NOT moves_token THEN
        RAISE NOTICE 'endpoint % keeps its secret, since the one given is an earlier one', NEW.id;
    END IF;
    IF NOT gives_secret OR age = 1 OR (age > 1 AND NOT moves_token) THEN
        NEW.secret := stored.secret;
    END IF;

    gives_headers := (gives_headers OR NEW.secret_headers IS DISTINCT FROM OLD.secret_headers)
        AND NOT is_sealed(NEW.secret_headers #>> '{}');
    IF NOT gives_headers
       OR secret_digest(NEW.id, NEW.secret_headers::text) = stored.secret_headers_digest THEN
        NEW.secret_headers := stored.secret_headers;
    END IF;

    PERFORM check_endpoint(NEW, OLD, definition);
    IF moves_token AND NOT gives_secret THEN
        PERFORM refuse_endpoint('secret', 'must be given again for a new host');
    ELSIF moves AND NOT gives_headers AND stored.secret_headers_digest IS NOT NULL THEN
        PERFORM refuse_endpoint('secret_headers', 'must be given again for a new host');
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION @schema@.add_endpoint_stream(e @schema@.endpoints) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM check_endpoint(e, NULL, definition) FROM endpoint_types WHERE name = e.type;
    IF NOT FOUND THEN -- prepare_new_endpoint took it for an upsert, and the other row has gone since
        PERFORM refuse_endpoint('type', 'is unknown');
    END IF;
    WITH added AS (
        INSERT INTO endpoint_streams (enabled, paused, endpoint, tenant, type, allow, deny, url, match,
                                      secret, secret_headers, headers, settings, rate_limit,
                                      secret_digests, secret_headers_digest)
        VALUES (e.enabled, e.paused, e.id, e.tenant, e.type,
                like_patterns(coalesce(to_jsonb(e.allow), '["*"]')), like_patterns(to_jsonb(e.deny)),
                e.url, e.match, e.secret, e.secret_headers, e.headers, e.settings, e.rate_limit,
                array_remove(ARRAY[secret_digest(e.id, e.secret)], NULL),
                secret_digest(e.id, nullif(e.secret_headers, '{}')::text))
        RETURNING stream
    )
    INSERT INTO stream_state (stream) SELECT stream FROM added;
    PERFORM record_history('add', e.id, jsonb_build_object('type', e.type));
END $$;

-- The history names the columns that changed. Their values are the customer's, and may be secret.
CREATE OR REPLACE FUNCTION @schema@.change_endpoint_stream(
    s @schema@.endpoint_streams, e @schema@.endpoints
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    remembered CONSTANT int := 50; -- secrets that a stale save cannot bring back
    new_allow text[] := like_patterns(coalesce(to_jsonb(e.allow), '["*"]'));
    new_deny text[] := like_patterns(to_jsonb(e.deny));
    changed text[] := ARRAY(
        SELECT key FROM jsonb_each(to_jsonb(e) || jsonb_build_object('allow', new_allow, 'deny', new_deny))
        JOIN jsonb_each(to_jsonb(s)) stored (key, was) USING (key) WHERE value <> was ORDER BY key);
    changes_requests boolean := NOT changed <@ '{allow, deny, enabled, paused}';
BEGIN
    IF changed = '{}' THEN
        RETURN;
    END IF;
    IF 'secret' = ANY (changed) THEN
        s.secret_digests := secret_digest(e.id, e.secret) || s.secret_digests[:remembered];
        s.earlier_secrets := '{}';
        s.earlier_until := '{}';
    END IF;
    IF 'secret_headers' = ANY (changed) THEN
        s.secret_headers_digest := secret_digest(e.id, nullif(e.secret_headers, '{}')::text);
    END IF;
    UPDATE endpoint_streams
    SET version = version + changes_requests::int, enabled = e.enabled, paused = e.paused,
        allow = new_allow, deny = new_deny, url = e.url, match = e.match, secret = e.secret,
        secret_headers = e.secret_headers, headers = e.headers, settings = e.settings,
        rate_limit = e.rate_limit, earlier_secrets = s.earlier_secrets,
        earlier_until = s.earlier_until, secret_digests = s.secret_digests,
        secret_headers_digest = s.secret_headers_digest
    WHERE stream = s.stream;

    IF changes_requests OR (s.paused AND NOT e.paused) OR (e.enabled AND NOT s.enabled) THEN
        PERFORM ask_relays(s.stream, 'end waits');
    ELSE
        PERFORM request_notify('state');
    END IF;
    PERFORM record_history(CASE WHEN e.paused THEN 'pause' ELSE 'resume' END, e.id, '{}')
    WHERE e.paused <> s.paused;
    PERFORM record_history('change', e.id, jsonb_build_object('columns', array_remove(changed, 'paused')))
    WHERE changed <> '{paused}';
END $$;

CREATE OR REPLACE FUNCTION @schema@.delete_endpoint_stream(p_endpoint text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    deleted int;
BEGIN
    DELETE FROM endpoint_streams WHERE endpoint = p_endpoint RETURNING stream INTO deleted;
    IF FOUND THEN
        PERFORM ask_relays(deleted, 'delete'), record_history('remove', p_endpoint, '{}');
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.copy_endpoint() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stored @schema@.endpoint_streams;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM delete_endpoint_stream(endpoint) FROM endpoint_streams;
    ELSIF TG_OP = 'DELETE' THEN
        PERFORM delete_endpoint_stream(OLD.id);
    ELSIF TG_OP = 'INSERT' THEN
        PERFORM delete_endpoint_stream(NEW.id); -- a copy whose row went with the triggers disabled
        PERFORM add_endpoint_stream(NEW);
    ELSE
        SELECT * INTO stored FROM endpoint_streams WHERE endpoint = NEW.id;
        IF FOUND THEN
            PERFORM change_endpoint_stream(stored, NEW);
        ELSE
            PERFORM add_endpoint_stream(NEW);
        END IF;
    END IF;
    RETURN NULL;
END $$;

-- Transactions that add endpoints for one tenant take turns. The lock is a write, so that one with
-- an older snapshot fails to serialize rather than miscounts.
CREATE OR REPLACE FUNCTION @schema@.limit_endpoints() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO endpoint_tenants SELECT DISTINCT tenant FROM new_endpoints ORDER BY tenant
    ON CONFLICT (tenant) DO UPDATE SET tenant = excluded.tenant;

    PERFORM refuse_endpoint('tenant', format(
        'has reached its limit of %s endpoints (endpoints.max_per_tenant)', most))
    FROM (SELECT DISTINCT tenant, (SELECT (definition -> 'max_per_tenant')::int FROM endpoint_types
                                   WHERE name = n.type) AS most
          FROM new_endpoints n) added
    WHERE (SELECT count(*) FROM endpoint_streams s WHERE s.tenant = added.tenant) > most;
    RETURN NULL;
END $$;

-- The row triggers also fire under session_replication_role = replica, as test fixtures and
-- subscriptions set it, unless the rows come with the rest of another outbox.
DO $$
DECLARE
    trigger record;
BEGIN
    FOR trigger IN
        SELECT * FROM (VALUES
            ('prepare_new', 'BEFORE INSERT', 'prepare_new_endpoint()'),
            ('note_secret', 'BEFORE UPDATE OF secret', 'note_given_column(secret)'),
            ('note_secret_headers', 'BEFORE UPDATE OF secret_headers', 'note_given_column(secret_headers)'),
            ('prepare_changed', 'BEFORE UPDATE', 'prepare_changed_endpoint()'),
            ('copy', 'AFTER INSERT OR UPDATE OR DELETE', 'copy_endpoint()')
        ) triggers (name, timing, call)
    LOOP
        EXECUTE format($sql$
            CREATE OR REPLACE TRIGGER %1$I %2$s ON @schema@.endpoints FOR EACH ROW
                WHEN (current_setting('session_replication_role') <> 'replica'
                      OR NOT @schema@.is_being_copied())
                EXECUTE FUNCTION @schema@.%3$s;
            ALTER TABLE @schema@.endpoints ENABLE ALWAYS TRIGGER %1$I
        $sql$, trigger.name, trigger.timing, trigger.call);
    END LOOP;
END $$;

CREATE OR REPLACE TRIGGER copy_truncation AFTER TRUNCATE ON @schema@.endpoints
    FOR EACH STATEMENT EXECUTE FUNCTION @schema@.copy_endpoint();
ALTER TABLE @schema@.endpoints ENABLE ALWAYS TRIGGER copy_truncation;

CREATE OR REPLACE TRIGGER limit_per_tenant AFTER INSERT ON @schema@.endpoints
    REFERENCING NEW TABLE AS new_endpoints
    FOR EACH STATEMENT EXECUTE FUNCTION @schema@.limit_endpoints();
