"""Faults under load, and a check of the history that they leave."""
