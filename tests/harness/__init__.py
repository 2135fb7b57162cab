"""Real servers and clients, for the tests, the tour and the benchmarks."""
