-- What a row of `endpoints` must be. These are the rules of config/endpoint.c, applied in the row's
-- own statement. A message is fit for the customer who typed the row, and never quotes a secret.

CREATE OR REPLACE FUNCTION @schema@.refuse_endpoint(p_column text, p_cause text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = p_column || ' ' || p_cause, SCHEMA = current_schema(),
        TABLE = 'endpoints', COLUMN = split_part(p_column, '.', 1);
END $$;

CREATE OR REPLACE FUNCTION @schema@.check_size(p_column text, p_text text, p_most jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(p_text) > p_most::int THEN
        PERFORM refuse_endpoint(p_column, format('is longer than the limit of %s bytes', p_most));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.has_control_character(p_text text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$SELECT p_text ~ E'[\x01-\x08\x0a-\x1f\x7f]'$$;

-- A URL's scheme, host and port in one spelling. NULL if it has no valid host and port.
CREATE OR REPLACE FUNCTION @schema@.origin_of(p_url text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    authority text := split_part(translate(lower(p_url COLLATE "C"), '?#', '//'), '/', 3);
    scheme text := lower(split_part(p_url, ':', 1) COLLATE "C");
    address text := split_part(authority, '@', -1);
    port text := substring(address FROM ':([0-9]*)$');
    port_number int;
BEGIN
    IF authority !~ '^(?:[^@]*@)?(?:[[][0-9a-f.]*:[0-9a-f:.]*[]]|[a-z0-9._~-]+)(?::[0-9]{0,5})?$' THEN
        RETURN NULL;
    END IF;
    port_number := coalesce(nullif(port, '')::int, CASE scheme WHEN 'https' THEN 443 ELSE 80 END);
    RETURN CASE WHEN port_number BETWEEN 1 AND 65535 THEN format('%s://%s:%s', scheme,
        left(address, length(address) - coalesce(length(port) + 1, 0)), port_number) END;
END $$;

CREATE OR REPLACE FUNCTION @schema@.check_url(p_column text, p_url text, p_type jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM check_size(p_column, p_url, p_type #> '{limits, url_bytes}');
    IF p_url NOT LIKE '%://%'
       OR NOT p_type -> 'schemes' ? lower(split_part(p_url, '://', 1) COLLATE "C") THEN
        PERFORM refuse_endpoint(p_column, 'must start with ' || string_agg(scheme || '://', ' or '))
        FROM jsonb_array_elements_text(p_type -> 'schemes') scheme;
    ELSIF p_url ~ '[^!-~]' OR strpos(p_url, chr(92)) > 0 THEN
        PERFORM refuse_endpoint(p_column,
            'holds a space, a backslash or a character outside printable ASCII; percent-encode it, '
            'and write a host in its xn-- form');
    ELSIF origin_of(p_url) IS NULL THEN
        PERFORM refuse_endpoint(p_column, 'has no valid host and port after the //');
    ELSIF p_url COLLATE "C" !~ (p_type #>> '{url, pattern}') THEN
        PERFORM refuse_endpoint(p_column, 'must have ' || (p_type #>> '{url, wanted}'));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.check_patterns(p_column text, p_patterns text[], p_type jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    most CONSTANT int := 500; -- a producer tries each of them on each event of the tenant
BEGIN
    IF cardinality(p_patterns) > most THEN
        PERFORM refuse_endpoint(p_column, format('has %s patterns; the limit is %s',
                                                 cardinality(p_patterns), most));
    ELSIF array_ndims(p_patterns) > 1 OR num_nulls(VARIADIC p_patterns) > 0 THEN
        PERFORM refuse_endpoint(p_column, 'must be a list of patterns, none of them NULL');
    END IF;
    PERFORM check_size(p_column, pattern, p_type #> '{limits, name_bytes}')
    FROM unnest(p_patterns) pattern;
END $$;

CREATE OR REPLACE FUNCTION @schema@.is_sealed(p_text text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$SELECT starts_with(p_text, 'sealed:v1:') IS TRUE$$;

CREATE OR REPLACE FUNCTION @schema@.check_secret(p_secret text, p_type jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF is_sealed(p_secret) THEN
        PERFORM refuse_endpoint('secret', 'is sealed; a new endpoint needs the secret itself');
    ELSIF NOT (p_type -> 'needs_secret')::boolean THEN
        PERFORM check_size('secret', p_secret, p_type #> '{limits, json_bytes}');
    ELSIF p_secret IS NULL THEN
        PERFORM refuse_endpoint('secret', format('is missing; type %s needs one', p_type ->> 'name'));
    ELSE
        PERFORM check_size('secret', p_secret, p_type #> '{limits, secret_bytes}');
        IF p_secret COLLATE "C" !~ (p_type ->> 'secret_pattern') THEN
            PERFORM refuse_endpoint('secret', 'must be ' || (p_type ->> 'secret_wanted'));
        END IF;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.check_object(p_column text, p_value jsonb, p_type jsonb)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF jsonb_typeof(p_value) <> 'object' THEN
        PERFORM refuse_endpoint(p_column, 'must be a JSON object, as in {"name": "value"}');
    END IF;
    PERFORM check_size(p_column, p_value::text, p_type #> '{limits, json_bytes}');
END $$;

-- p_others is the row's other column of headers.
CREATE OR REPLACE FUNCTION @schema@.check_headers(
    p_column text, p_headers jsonb, p_others jsonb, p_type jsonb
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    most int := p_type #> '{limits, headers}';
    taken text[] := ARRAY(SELECT lower(key COLLATE "C") FROM jsonb_object_keys(
        CASE WHEN jsonb_typeof(p_others) = 'object' THEN p_others END) key);
    header record;
BEGIN
    PERFORM check_object(p_column, p_headers, p_type);
    IF p_type ? 'sends_no_headers' AND p_headers <> '{}' THEN
        PERFORM refuse_endpoint(p_column,
                                format('must be empty, since type %s sends none', p_type ->> 'name'));
    END IF;
    PERFORM refuse_endpoint(p_column, format('has %s entries; the limit is %s', count(*), most))
    FROM jsonb_object_keys(p_headers) HAVING count(*) > most;

    FOR header IN
        SELECT key, lower(key COLLATE "C") AS name,
               CASE WHEN jsonb_typeof(value) = 'string' THEN value #>> '{}' ELSE '' END AS value
        FROM jsonb_each(p_headers)
    LOOP
        IF header.key !~ '^[A-Za-z0-9!#$%&''*+.^_`|~-]+$'
           OR length(header.key) > (p_type #> '{limits, name_bytes}')::int THEN
            PERFORM refuse_endpoint(p_column,
                'has a key that is not a header''s name such as X-Api-Key, without spaces or colons');
        ELSIF p_type -> 'reserved_headers' ? header.name OR EXISTS (
            SELECT FROM jsonb_array_elements_text(p_type -> 'reserved_header_prefixes') prefix
            WHERE starts_with(header.name, prefix)
        ) THEN
            PERFORM refuse_endpoint(p_column, format('cannot set %s, which is reserved', header.key));
        ELSIF header.name = ANY (taken) THEN
            PERFORM refuse_endpoint(p_column, format(
                'sets %s a second time; letter case does not count', header.key));
        ELSIF btrim(header.value, E' \t') = '' OR has_control_character(header.value) THEN
            PERFORM refuse_endpoint(p_column || '.' || header.key,
                                    'must be a string of one line that is not empty');
        END IF;
        taken := taken || header.name;
    END LOOP;
END $$;

-- An empty value is how a form says "not set".
CREATE OR REPLACE FUNCTION @schema@.check_settings(p_settings jsonb, p_type jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    names text[] := ARRAY(SELECT jsonb_object_keys(p_type -> 'row_settings') ORDER BY 1);
    setting record;
BEGIN
    PERFORM check_object('settings', p_settings, p_type);
    IF p_settings - names <> '{}' THEN
        PERFORM refuse_endpoint('settings', format('has a key that type %s does not take; it takes %s',
            p_type ->> 'name', coalesce(nullif(array_to_string(names, ', '), ''), 'none')));
    END IF;

    FOR setting IN
        SELECT 'settings.' || key AS name, value AS rule, nullif(p_settings ->> key, '') AS text,
               jsonb_typeof(p_settings -> key) AS kind, nullif(value -> 'choices', 'null') AS choices
        FROM jsonb_each(p_type -> 'row_settings')
    LOOP
        PERFORM check_size(setting.name, setting.text, p_type #> '{limits, setting_bytes}');
        IF setting.kind IN ('object', 'array') OR has_control_character(setting.text) THEN
            PERFORM refuse_endpoint(setting.name, 'must be a single value of one line');
        ELSIF setting.text IS NULL THEN
            PERFORM refuse_endpoint(setting.name,
                                    format('is missing; type %s needs it', p_type ->> 'name'))
            WHERE (setting.rule -> 'required')::boolean;
        ELSIF (setting.rule -> 'is_url')::boolean THEN
            PERFORM check_url(setting.name, setting.text, p_type);
        ELSIF setting.text COLLATE "C" !~ (setting.rule #>> '{text, pattern}') THEN
            PERFORM refuse_endpoint(setting.name, 'must be ' || (setting.rule #>> '{text, wanted}'));
        ELSIF NOT setting.choices ? lower(setting.text COLLATE "C") THEN
            PERFORM refuse_endpoint(setting.name, 'must be one of ' || string_agg(choice, ', '))
            FROM jsonb_array_elements_text(setting.choices) choice;
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION @schema@.check_rate_limit(p_rate numeric, p_type jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lowest numeric := p_type #>> '{limits, min_rate}';
    highest numeric := coalesce(p_type ->> 'rate_limit', p_type #>> '{limits, max_rate}');
BEGIN
    IF p_rate <> 0 AND p_rate NOT BETWEEN lowest AND highest OR scale(p_rate) > 30 THEN
        PERFORM refuse_endpoint('rate_limit', format(
            'must be a number of events a second from %s to %s', lowest, highest));
    END IF;
END $$;

-- A relay reads many endpoints in one query, which one character without a UTF-8 form would fail.
CREATE OR REPLACE FUNCTION @schema@.check_encoding(e @schema@.endpoints) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse_endpoint(key, 'holds a character that cannot be converted to UTF-8')
    FROM jsonb_each_text(to_jsonb(e) - 'description') WHERE ascii_if_untranslatable(value) <> value;
END $$;

-- Checks the columns in which a row differs from p_old, which is NULL for a new row. The others
-- passed once, and an endpoint must remain easy to pause or repair after its type has changed.
CREATE OR REPLACE FUNCTION @schema@.check_endpoint(
    p_new @schema@.endpoints, p_old @schema@.endpoints, p_type jsonb
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_new boolean := p_old.id IS NULL;
BEGIN
    IF getdatabaseencoding() <> 'UTF8' THEN
        PERFORM check_encoding(p_new);
    END IF;
    IF p_new.url IS DISTINCT FROM p_old.url THEN
        PERFORM check_url('url', p_new.url, p_type);
    END IF;
    IF p_new.allow IS DISTINCT FROM p_old.allow OR p_new.deny IS DISTINCT FROM p_old.deny THEN
        PERFORM check_patterns('allow', p_new.allow, p_type), check_patterns('deny', p_new.deny, p_type);
    END IF;
    IF p_new.match IS DISTINCT FROM p_old.match AND p_new.match IS NOT NULL THEN
        PERFORM check_match(p_new.match, p_type);
    END IF;
    IF is_new OR (p_new.secret IS DISTINCT FROM p_old.secret AND NOT is_sealed(p_new.secret)) THEN
        PERFORM check_secret(p_new.secret, p_type);
    END IF;
    IF p_new.headers IS DISTINCT FROM p_old.headers THEN
        PERFORM check_headers('headers', p_new.headers, p_new.secret_headers, p_type);
    END IF;
    IF p_new.secret_headers IS DISTINCT FROM p_old.secret_headers
       AND (is_new OR NOT is_sealed(p_new.secret_headers #>> '{}')) THEN
        PERFORM check_headers('secret_headers', p_new.secret_headers, p_new.headers, p_type);
    END IF;
    IF is_new OR p_new.settings IS DISTINCT FROM p_old.settings THEN
        PERFORM check_settings(p_new.settings, p_type);
    END IF;
    IF p_new.rate_limit IS DISTINCT FROM p_old.rate_limit THEN
        PERFORM check_rate_limit(p_new.rate_limit, p_type);
    END IF;
    PERFORM check_size('description', p_new.description, p_type #> '{limits, json_bytes}');
END $$;
