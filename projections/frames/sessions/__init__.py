"""The frames of a session's stream. Importing this registers every renderer."""

from projections.frames.sessions import history, lifecycle, runs, work  # noqa: F401
