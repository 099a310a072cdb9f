"""Turns PyTorch's computations into steps for the tile library, in place of refusing them."""
