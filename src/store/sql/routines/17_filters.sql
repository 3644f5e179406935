-- Which streams and endpoints get an event. The planner inlines these, but for wants_notices.

CREATE OR REPLACE FUNCTION @schema@.is_endpoint(stream int) RETURNS boolean
LANGUAGE sql IMMUTABLE AS 'SELECT stream >= 1000000000';

CREATE OR REPLACE FUNCTION @schema@.admits(allow text[], deny text[], action text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS 'SELECT action LIKE ANY (allow) AND NOT action LIKE ANY (deny)';

-- ORMs write '' for a tenant that was left unset. For a constant NULL, the planner drops the LIKE.
CREATE OR REPLACE FUNCTION @schema@.admits_tenant(tenants text[], tenant text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT tenants IS NULL OR (coalesce(tenant, '') <> '' AND tenant LIKE ANY (tenants)) IS TRUE
$$;

CREATE OR REPLACE FUNCTION @schema@.wants_notices(allow text[]) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM unnest(allow) pattern WHERE starts_with(pattern, 'outboxd.'));
END $$;

-- For a stream of the file. The other parameters are the event's columns.
CREATE OR REPLACE FUNCTION @schema@.stream_admits(
    s @schema@.streams, action text, tenant text, test_for int, is_notice boolean
) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT @schema@.admits(s.allow, s.deny, action) AND @schema@.admits_tenant(s.tenants, tenant)
       AND test_for IS NULL AND (is_notice IS NOT TRUE OR @schema@.wants_notices(s.allow))
$$;

-- For an endpoint and its type. A test with the action `outboxd.ping` passes every action filter.
CREATE OR REPLACE FUNCTION @schema@.endpoint_admits(
    s @schema@.endpoint_streams, t @schema@.endpoint_types, action text, tenant text, test_for int
) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT tenant IS NOT NULL AND tenant = s.tenant AND @schema@.admits_tenant(t.tenants, tenant)
       AND (test_for IS NULL OR test_for = s.stream)
       AND (@schema@.admits(s.allow, s.deny, action) AND @schema@.admits(t.allow, t.deny, action)
            OR test_for IS NOT NULL AND action = 'outboxd.ping')
$$;

-- The endpoints that collect an event now.
CREATE OR REPLACE FUNCTION @schema@.endpoints_for(p_action text, p_tenant text, p_test_for int)
RETURNS TABLE (stream int) LANGUAGE sql STABLE AS $$
    SELECT s.stream FROM @schema@.endpoint_streams s
    WHERE s.tenant = p_tenant AND s.enabled
      AND (SELECT t.enabled AND @schema@.endpoint_admits(s, t, p_action, p_tenant, p_test_for)
           FROM @schema@.endpoint_types t WHERE t.name = s.type)
      AND (SELECT true FROM @schema@.endpoint_disablings d
           WHERE d.stream = s.stream AND d.enable_count = s.enable_count) IS NULL
    OFFSET 0
$$;

-- The streams and endpoints that collect an event now.
CREATE OR REPLACE FUNCTION @schema@.collectors_of(
    p_action text, p_tenant text, p_test_for int, p_is_notice boolean
) RETURNS TABLE (stream int) LANGUAGE sql STABLE AS $$
    SELECT s.id FROM @schema@.streams s
    WHERE s.enabled AND @schema@.stream_admits(s, p_action, p_tenant, p_test_for, p_is_notice)
    UNION ALL
    SELECT stream FROM @schema@.endpoints_for(p_action, p_tenant, p_test_for)
$$;

-- Whether the present filters of a stream or an endpoint admit an event. NULL if there is no such
-- stream.
CREATE OR REPLACE FUNCTION @schema@.admits_event(p_stream int, e @schema@.events) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF @schema@.is_endpoint(p_stream) THEN
        RETURN (SELECT @schema@.endpoint_admits(s, t, e.action, e.tenant, e.test_for)
                FROM @schema@.endpoint_streams s JOIN @schema@.endpoint_types t ON t.name = s.type
                WHERE s.stream = p_stream);
    END IF;
    RETURN (SELECT @schema@.stream_admits(s, e.action, e.tenant, e.test_for, e.is_notice)
            FROM @schema@.streams s WHERE s.id = p_stream);
END $$;

-- A stream's name or an endpoint's id; NULL once the endpoint is deleted.
CREATE OR REPLACE FUNCTION @schema@.name_of_stream(p_stream int) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF @schema@.is_endpoint(p_stream) THEN
        RETURN (SELECT endpoint FROM @schema@.endpoint_streams WHERE stream = p_stream);
    END IF;
    RETURN (SELECT name FROM @schema@.streams WHERE id = p_stream);
END $$;

-- Private: each endpoint with what its type and the relays add. `enabled` is false if the row, the
-- type or a relay says so.
CREATE OR REPLACE VIEW @schema@.endpoint_states AS
SELECT s.stream, s.endpoint, s.tenant, s.type, s.version, s.enable_count,
       s.enabled AND t.enabled AND d.stream IS NULL AS enabled, s.paused,
       d.reason AS disabled_reason, d.disabled_at, t.max_pending, t.definition
FROM @schema@.endpoint_streams s
JOIN @schema@.endpoint_types t ON t.name = s.type
LEFT JOIN @schema@.endpoint_disablings d ON d.stream = s.stream AND d.enable_count = s.enable_count;
