"""Frozen networks that someone else trained, and their weights."""
