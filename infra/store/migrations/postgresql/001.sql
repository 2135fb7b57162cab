CREATE TABLE events (
    position bigint PRIMARY KEY,
    command_id text COLLATE "C" NOT NULL,
    ends_command boolean NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    name_version integer NOT NULL,
    organization text COLLATE "C" NOT NULL,
    audience text COLLATE "C" NOT NULL,
    subject text COLLATE "C",
    thread text COLLATE "C",
    actor text COLLATE "C",
    -- Text, not jsonb: the audit hash covers these exact bytes.
    body text NOT NULL,
    private text NOT NULL
);

CREATE UNIQUE INDEX events_by_aggregate ON events (aggregate, version);

CREATE INDEX events_by_subject ON events (subject, position) WHERE subject IS NOT NULL;

CREATE INDEX events_by_thread ON events (thread, position) WHERE thread IS NOT NULL;

CREATE INDEX events_by_actor ON events (actor, position) WHERE actor IS NOT NULL;

CREATE TABLE key_ring (purpose text PRIMARY KEY, wrapped text NOT NULL);

CREATE TABLE vault (
    id text PRIMARY KEY,
    sealed text NOT NULL,
    saved_at bigint NOT NULL,
    held_until bigint NOT NULL
);

CREATE TABLE sealed (position bigint NOT NULL);

INSERT INTO sealed VALUES (0);

CREATE TABLE checkpoints (organization text PRIMARY KEY, note text NOT NULL);

CREATE TABLE tiles (
    organization text NOT NULL,
    height bigint NOT NULL,
    number bigint NOT NULL,
    first_position bigint NOT NULL,
    hashes text NOT NULL,
    positions text NOT NULL,
    PRIMARY KEY (organization, height, number)
);

-- Hashes do not compress.
ALTER TABLE tiles ALTER hashes SET STORAGE EXTERNAL;

CREATE INDEX tiles_by_position ON tiles (organization, height, first_position);

CREATE TABLE leases (holder text PRIMARY KEY, expires_at bigint NOT NULL);

CREATE TABLE builds (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    state text NOT NULL
);

CREATE UNIQUE INDEX one_build_in_each_state ON builds (name, version, state)
WHERE state IN ('building', 'live');

-- Differs after a failover, a point-in-time recovery, or a restore from a dump.
CREATE FUNCTION database_identity() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat_ws(
        ' ',
        (pg_control_system()).system_identifier,
        left(pg_walfile_name(pg_current_wal_lsn()), 8),
        (SELECT oid FROM pg_database WHERE datname = current_database()),
        to_regclass('threadlog.events')::oid
    );
END
$$;

CREATE TABLE log_home (identity text NOT NULL);

INSERT INTO log_home VALUES (database_identity());

CREATE FUNCTION log_has_moved() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT identity FROM log_home) IS DISTINCT FROM database_identity();
END
$$;

-- The lock is held until the commit is visible, so positions appear in rising order.
-- Plans are cached, and one made while the log was small must not go on scanning it.
CREATE FUNCTION append_events(
    new_rows jsonb, expected jsonb, decided_after bigint, seen bigint,
    OUT head bigint, OUT stale jsonb, OUT replaced boolean
) LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('events'::regclass::integer, 0);
    SELECT coalesce(max(position), 0) INTO head FROM events;
    replaced := head < seen OR log_has_moved() OR (seen > 0 AND decided_after < coalesce((
        SELECT position FROM events WHERE aggregate = 'log:00000000-0000-8000-8000-000000000001'
        ORDER BY version DESC LIMIT 1
    ), 0));
    SELECT jsonb_agg(e) INTO stale FROM jsonb_array_elements(expected) AS e, LATERAL (
        SELECT FROM events WHERE aggregate = e ->> 0 AND version = (e ->> 1)::bigint + 1 LIMIT 1
    ) AS newer;
    IF stale IS NULL AND NOT replaced THEN
        INSERT INTO events
        SELECT head + n, r ->> 1, (r -> 2)::boolean, r ->> 3, (r -> 4)::bigint, r ->> 5,
            (r -> 6)::integer, r ->> 7, r ->> 8, r ->> 9, r ->> 10, r ->> 11, r ->> 12, r ->> 13
        FROM jsonb_array_elements(new_rows) WITH ORDINALITY AS given (r, n);
        PERFORM pg_notify('threadlog', 'appended ' || head + jsonb_array_length(new_rows));
    END IF;
END
$$;
