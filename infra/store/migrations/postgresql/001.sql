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

CREATE INDEX events_by_audience ON events (audience, position);

CREATE INDEX events_by_subject ON events (subject, position) WHERE subject IS NOT NULL;

CREATE INDEX events_by_thread ON events (thread, position) WHERE thread IS NOT NULL;

CREATE INDEX events_by_actor ON events (actor, position) WHERE actor IS NOT NULL;

CREATE TABLE key_ring (purpose text PRIMARY KEY, wrapped text NOT NULL);

CREATE TABLE builds (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    state text NOT NULL
);

CREATE UNIQUE INDEX one_build_in_each_state ON builds (name, version, state)
WHERE state IN ('building', 'live');

-- The lock is held until the commit is visible, so positions appear in rising order.
-- Plans are cached, and one made while the log was small must not go on scanning it.
CREATE FUNCTION append_events(new_rows jsonb, expected jsonb, OUT head bigint, OUT stale jsonb)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('events'::regclass::integer, 0);
    SELECT coalesce(max(position), 0) INTO head FROM events;
    SELECT jsonb_agg(e) INTO stale FROM jsonb_array_elements(expected) AS e, LATERAL (
        SELECT FROM events WHERE aggregate = e ->> 0 AND version = (e ->> 1)::bigint + 1 LIMIT 1
    ) AS newer;
    IF stale IS NULL THEN
        INSERT INTO events
        SELECT head + n, r ->> 1, (r -> 2)::boolean, r ->> 3, (r -> 4)::bigint, r ->> 5,
            (r -> 6)::integer, r ->> 7, r ->> 8, r ->> 9, r ->> 10, r ->> 11, r ->> 12, r ->> 13
        FROM jsonb_array_elements(new_rows) WITH ORDINALITY AS given (r, n);
        PERFORM pg_notify('threadlog', 'appended ' || head + jsonb_array_length(new_rows));
    END IF;
END
$$;
