"""The parts of the client that wait. `make generate` derives `_sync` from `_async`."""
