CREATE TABLE snapshots (
    aggregate TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    state TEXT NOT NULL
);

-- Rows are only appended, and a secret is only overwritten by one of the same length. SQLite
-- therefore never moves a row, which would leave a copy of its secret in unused space.
CREATE TABLE snapshot_keys (aggregate TEXT PRIMARY KEY, secret TEXT NOT NULL);

-- This is a trigger so that it also runs when a worker of release 0.1.0 erases.
CREATE TRIGGER erase_snapshot AFTER UPDATE ON events BEGIN
    UPDATE snapshot_keys SET secret = lower(hex(randomblob(32))) WHERE aggregate = OLD.aggregate;
    DELETE FROM snapshots WHERE aggregate = OLD.aggregate;
END;

-- A feed of many channels finds its events through these two, and so reads no one else's.
CREATE INDEX events_by_audience ON events (audience);

-- A post has a thread, so it does not write to this one.
CREATE INDEX events_by_name ON events (organization, name) WHERE thread IS NULL;

CREATE TABLE webhook_cursors (
    id TEXT PRIMARY KEY,
    worker TEXT NOT NULL,
    started_at_position INTEGER NOT NULL DEFAULT 0,
    position INTEGER NOT NULL DEFAULT 0,
    batch_upto INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    last_error TEXT,
    next_attempt_at TEXT,
    delivered_at TEXT
);
