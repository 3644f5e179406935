-- An event's text for a command to print. One character that has no UTF-8 form would fail the whole
-- result, and it is for such characters that the event is a dead letter. JSON stays JSON.
CREATE OR REPLACE FUNCTION @schema@.ascii_if_untranslatable(content text) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    PERFORM convert_to(content, 'UTF8');
    RETURN content;
EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire THEN
    RETURN regexp_replace(content, '[^[:ascii:]]', '?', 'g');
END $$;

-- The same, without a subtransaction for each text where the server converts nothing.
CREATE OR REPLACE FUNCTION @schema@.showable(content text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN getdatabaseencoding() IN ('UTF8', 'SQL_ASCII') THEN content
                ELSE @schema@.ascii_if_untranslatable(content) END
$$;
