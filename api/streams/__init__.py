"""Live streams: the hub, and each subscriber's way into it."""
