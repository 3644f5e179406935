-- Sets of positions are multiranges: a batch of neighbours is one range, read by one index scan.

CREATE OR REPLACE FUNCTION @schema@.set_of(seqs bigint[]) RETURNS int8multirange
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT coalesce(range_agg(int8range(seq, seq + 1)), '{}') FROM unnest(seqs) seq);
END $$;

-- Inlined, it would be taken for a million rows, and each view that uses it compiled by JIT.
CREATE OR REPLACE FUNCTION @schema@.members(seqs int8multirange) RETURNS SETOF bigint
LANGUAGE plpgsql IMMUTABLE ROWS 5 SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT generate_series(lower(run), upper(run) - 1) FROM unnest(seqs) run;
END $$;

CREATE OR REPLACE FUNCTION @schema@.size_of(seqs int8multirange) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(sum(upper(run) - lower(run)), 0)::bigint FROM unnest(seqs) run
$$;

CREATE OR REPLACE FUNCTION @schema@.block_range(block bigint) RETURNS int8range
LANGUAGE sql IMMUTABLE AS 'SELECT int8range(block << 12, (block + 1) << 12)';

-- What an ordered stream keeps in order. Without a tenant it is the key of schema version 1.
CREATE OR REPLACE FUNCTION @schema@.key_of(tenant text, aggregate_id text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended(nullif(aggregate_id, ''),
                            coalesce(hashtextextended(nullif(tenant, ''), 0), 0))
$$;

-- From now until `moment`, rounded up; 0 if it has passed, a day at most, NULL for NULL.
CREATE OR REPLACE FUNCTION @schema@.ms_until(moment timestamptz) RETURNS bigint
LANGUAGE sql AS $$
    SELECT CASE WHEN moment IS NOT NULL THEN ceil(1000 * greatest(0, least(86400,
        date_part('epoch', moment) - date_part('epoch', clock_timestamp()))))::bigint END
$$;
