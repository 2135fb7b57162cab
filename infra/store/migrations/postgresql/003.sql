-- A feed of many channels finds its events through these two, and so reads no one else's.
-- Writers wait while they are built, so an operator may have built them CONCURRENTLY beforehand.
CREATE INDEX IF NOT EXISTS events_by_audience ON events (audience, position);

-- A post has a thread, so it does not write to this one.
CREATE INDEX IF NOT EXISTS events_by_name ON events (organization, name, position)
WHERE thread IS NULL;
