"""The training loop, and what makes it quick: devices, padding and compiled code that is kept."""
