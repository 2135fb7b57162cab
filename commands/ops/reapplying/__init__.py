"""Repeating the removals, erasures and legal holds that a restore lost."""
