"""Where read models are declared, stored and read."""
