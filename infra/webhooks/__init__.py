"""Sending signed webhooks, and keeping each one's place in the log."""
