"""Delivering the log to webhooks."""
