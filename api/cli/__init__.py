"""The threadlog command, which wires everything together."""

import gc

# Before the imports, which would otherwise set off many collections and free nothing.
gc.set_threshold(50_000, 20, 100)
