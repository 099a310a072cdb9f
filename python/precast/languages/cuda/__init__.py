"""CUDA C++ needs no Python, since the tool runs nvcc itself. Only its messages are here."""
