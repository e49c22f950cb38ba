"""Accuracy and speed against other tools. Run from a checkout; none of this is installed."""
