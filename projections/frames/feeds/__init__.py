"""What a stream or a webhook follows, and reading its frames from the log."""
