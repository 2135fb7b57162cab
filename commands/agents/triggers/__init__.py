"""Triggers, which start an agent's run on a schedule, from a webhook or on request."""
