"""Helion kernels: turned into Triton source, whose host function is then traced."""
