"""Pooled connections to SQLite or PostgreSQL."""
