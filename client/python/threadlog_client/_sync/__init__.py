# Written by `make generate` from _async/__init__.py. Do not edit.
"""The parts of the client that wait. `make generate` derives `_sync` from `_async`."""
