"""A directory that tools work in: its files, and commands run in it."""
