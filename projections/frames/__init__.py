"""Rendering events as stream frames, and the topics that frames are published to."""

# Importing a module registers its renderers.
from projections.frames import alerts  # noqa: F401
