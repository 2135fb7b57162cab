-- A feed of many channels finds its events through these two, and so reads no one else's.
CREATE INDEX events_by_audience ON events (audience);

-- A post has a thread, so it does not write to this one.
CREATE INDEX events_by_name ON events (organization, name) WHERE thread IS NULL;
