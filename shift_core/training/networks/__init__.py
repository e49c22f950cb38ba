"""Flax NNX backbones that both methods use, and the functional view that training needs."""
