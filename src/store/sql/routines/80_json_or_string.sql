-- The payload of an adopted table that keeps it as text. Text that is not JSON must not fail the
-- application's insert, so it travels as a JSON string.
CREATE OR REPLACE FUNCTION @schema@.json_or_string(content text) RETURNS json
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN nullif(content, '')::json;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RETURN to_json(content);
END
$$;
