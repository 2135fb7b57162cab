"""Whatever follows the log in the background."""
