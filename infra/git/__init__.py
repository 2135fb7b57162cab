"""A session's git repository, which is reached through the session's shell."""
