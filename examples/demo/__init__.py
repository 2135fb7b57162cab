"""A throwaway server with a few days of a made-up team's work in it, to try the console on."""
