-- A version 7 UUID: 48 bits of milliseconds, the version, 12 bits of their fraction, the rest random.
-- The body is bound when it is defined. Migration 1 did that under the user's search_path.
CREATE OR REPLACE FUNCTION @schema@.new_id() RETURNS text LANGUAGE sql RETURN
    overlay(overlay(lpad(to_hex((date_part('epoch', clock_timestamp()) * 4096000)::bigint), 15, '0')
                    PLACING '-7' FROM 13 FOR 0) PLACING '-' FROM 9 FOR 0)
    || right(gen_random_uuid()::text, 18);
