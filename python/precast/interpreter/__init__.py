"""Runs Triton kernels on the CPU, with Triton's interpreter held to what the compiler does."""
