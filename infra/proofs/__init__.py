"""Proof that the log is whole: Merkle trees, signed checkpoints, and exports that carry both."""
