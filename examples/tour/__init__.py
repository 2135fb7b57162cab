"""A narrated run against a real server. It fails on any difference."""
