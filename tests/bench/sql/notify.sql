-- What wakes the loop.
CREATE OR REPLACE FUNCTION notify_loop() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('outbox', TG_TABLE_NAME);
    RETURN NULL;
END $$;

CREATE TRIGGER notify_loop AFTER INSERT ON {table}
FOR EACH STATEMENT EXECUTE FUNCTION notify_loop();
