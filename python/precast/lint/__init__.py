"""Finds PyTorch computation in a solution's forward, by following its source. Nothing is run."""
