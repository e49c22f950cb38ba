"""Both sides of each timed work. A module imports only what its own side needs, so that cold times are fair."""
