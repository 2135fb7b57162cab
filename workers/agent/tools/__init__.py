"""The tools that a model may call. A class's docstring and fields are what it is told."""
