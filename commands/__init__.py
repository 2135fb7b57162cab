"""The write side: every rule and every event."""
