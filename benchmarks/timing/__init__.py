"""How `benchmarks.speed` times each kind of work."""
