"""Held-out rows and what is learned from them: the split plan, stacking, calibration and tests."""
