"""Channels, threads and messages."""
