"""The ways in. Parse, call, render."""
