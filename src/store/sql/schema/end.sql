-- Last, so that a script which stopped half way does not pass for a whole schema.
CREATE OR REPLACE FUNCTION @schema@.schema_version() RETURNS int
LANGUAGE sql STABLE AS 'SELECT 1';
