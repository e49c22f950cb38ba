"""Fixed maps from encoded rows to the flat vectors that a kernel sees."""
