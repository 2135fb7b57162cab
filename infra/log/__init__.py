"""The append-only log: its row, its one write path, and what follows it in a process."""
