DO $$ BEGIN EXECUTE format('LISTEN %I', left('outboxd:' || btrim('@schema@', '"'), 63)); END $$
