"""Runs Triton kernels on the CPU. Triton's interpreter is adapted to behave like its compiler."""
