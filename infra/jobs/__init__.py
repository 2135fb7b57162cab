"""Jobs. One only wakes a worker: it may be lost or repeated, and has no result."""
