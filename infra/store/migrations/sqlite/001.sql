CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    command_id TEXT NOT NULL,
    ends_command INTEGER NOT NULL,
    aggregate TEXT NOT NULL,
    version INTEGER NOT NULL,
    name TEXT NOT NULL,
    name_version INTEGER NOT NULL,
    organization TEXT NOT NULL,
    audience TEXT NOT NULL,
    subject TEXT,
    thread TEXT,
    actor TEXT,
    body TEXT NOT NULL,
    private TEXT NOT NULL
);

CREATE UNIQUE INDEX events_by_aggregate ON events (aggregate, version);

-- Every SQLite index ends in the position by itself.
CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;

CREATE INDEX events_by_thread ON events (thread) WHERE thread IS NOT NULL;

CREATE INDEX events_by_actor ON events (actor) WHERE actor IS NOT NULL;

CREATE TABLE key_ring (purpose TEXT PRIMARY KEY, wrapped TEXT NOT NULL);

CREATE TABLE vault (
    id TEXT PRIMARY KEY,
    sealed TEXT NOT NULL,
    saved_at INTEGER NOT NULL,
    held_until INTEGER NOT NULL
);

CREATE TABLE sealed (position INTEGER NOT NULL);

INSERT INTO sealed VALUES (0);

CREATE TABLE checkpoints (organization TEXT PRIMARY KEY, note TEXT NOT NULL);

CREATE TABLE tiles (
    organization TEXT NOT NULL,
    height INTEGER NOT NULL,
    number INTEGER NOT NULL,
    first_position INTEGER NOT NULL,
    hashes TEXT NOT NULL,
    positions TEXT NOT NULL,
    PRIMARY KEY (organization, height, number)
);

CREATE INDEX tiles_by_position ON tiles (organization, height, first_position);

CREATE TABLE leases (holder TEXT PRIMARY KEY, expires_at INTEGER NOT NULL);

CREATE TABLE builds (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    state TEXT NOT NULL
);

CREATE UNIQUE INDEX one_build_in_each_state ON builds (name, version, state)
WHERE state IN ('building', 'live');
