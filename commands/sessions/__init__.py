"""Agent sessions: their directories, runs, goals, inboxes and children."""
