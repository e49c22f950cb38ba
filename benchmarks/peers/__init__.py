"""Other tools, set up as a careful user would. Nothing here imports scr-dino or JAX."""
