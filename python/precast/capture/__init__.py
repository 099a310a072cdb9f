"""Runs a Python function on tensors that have no data, and reports what it allocates and launches.

The tool gives each size a value, so a run takes one path. Every number that came from a size also
carries its formula, and wherever the code depends on its value, that is reported as a guard. From
the guards the tool works out which sizes to run next.
"""
