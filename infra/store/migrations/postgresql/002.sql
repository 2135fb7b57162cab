-- Differs after a failover, a point-in-time recovery, or a restore from a dump.
-- Managed services such as Aurora refuse the functions that show the timeline. The server's start
-- time then stands in for it: that differs in all of the same cases, and also after a plain restart.
CREATE OR REPLACE FUNCTION database_identity() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    server text;
BEGIN
    BEGIN
        server := concat_ws(
            ' ',
            (pg_control_system()).system_identifier,
            left(pg_walfile_name(pg_current_wal_lsn()), 8)
        );
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported
        OR object_not_in_prerequisite_state OR undefined_function THEN
        -- A standby refuses them too, and it must not pass for a log that has moved.
        IF pg_is_in_recovery() THEN
            RAISE read_only_sql_transaction USING MESSAGE = 'this server is a standby';
        END IF;
        server := extract(epoch FROM pg_postmaster_start_time());
    END;
    RETURN concat_ws(
        ' ',
        server,
        (SELECT oid FROM pg_database WHERE datname = current_database()),
        to_regclass('threadlog.events')::oid
    );
END
$$;

INSERT INTO log_home SELECT database_identity() WHERE NOT EXISTS (SELECT FROM log_home);

CREATE TABLE snapshots (
    aggregate text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    state text NOT NULL
);

-- Encrypted text does not compress.
ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL;

CREATE TABLE snapshot_keys (aggregate text COLLATE "C" PRIMARY KEY, secret text NOT NULL);

-- An erasure that is committing could miss a key that is being added, while the key's owner still
-- reads the values from before the erasure. This lock makes one of them wait for the other.
CREATE FUNCTION lock_snapshot_keys() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('threadlog.snapshot_keys'::regclass::integer, 0);
    RETURN NULL;
END
$$;

CREATE TRIGGER lock_snapshot_keys BEFORE INSERT ON snapshot_keys
FOR EACH STATEMENT EXECUTE FUNCTION lock_snapshot_keys();

CREATE FUNCTION erase_snapshot() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- The lock comes before the UPDATE begins, so that it sees a key that was added meanwhile.
    PERFORM pg_advisory_xact_lock('threadlog.snapshot_keys'::regclass::integer, 0);
    UPDATE threadlog.snapshot_keys
    SET secret = replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '')
    WHERE aggregate = OLD.aggregate;
    DELETE FROM threadlog.snapshots WHERE aggregate = OLD.aggregate;
    RETURN NULL;
END
$$;

-- This is a trigger so that it also runs when a worker of release 0.1.0 erases. It runs during the
-- commit, so a frozen process cannot keep its lock, and two erasures cannot deadlock on it.
CREATE CONSTRAINT TRIGGER erase_snapshot AFTER UPDATE ON events DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION erase_snapshot();

-- A feed of many channels finds its events through these two, and so reads no one else's.
-- Writers wait while they are built, so an operator may have built them CONCURRENTLY beforehand.
CREATE INDEX IF NOT EXISTS events_by_audience ON events (audience, position);

-- A post has a thread, so it does not write to this one.
CREATE INDEX IF NOT EXISTS events_by_name ON events (organization, name, position)
WHERE thread IS NULL;

CREATE TABLE webhook_cursors (
    id text PRIMARY KEY,
    worker text NOT NULL,
    started_at_position bigint NOT NULL DEFAULT 0,
    position bigint NOT NULL DEFAULT 0,
    batch_upto bigint NOT NULL DEFAULT 0,
    failures bigint NOT NULL DEFAULT 0,
    last_error text,
    next_attempt_at text,
    delivered_at text
);
