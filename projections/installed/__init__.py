"""Read models from packages that are installed beside the server, declared with `threadlog`."""
