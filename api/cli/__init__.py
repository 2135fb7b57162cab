"""The threadlog command, which wires everything together."""
