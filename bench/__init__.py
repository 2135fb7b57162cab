"""Each benchmark runs beside its baseline, in the same run."""
