"""The papers' benchmarks: `python -m experiments.run` runs them and `python -m experiments.report` tabulates them."""
