"""What auditors do that goes on record, and erasure."""
