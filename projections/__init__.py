"""The read side: each read model's tables, fold and queries."""
