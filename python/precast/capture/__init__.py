"""Runs a Python function on tensors that have no data, and reports what it allocates and launches.

The tool gives each size an example value, so one run takes one code path. Every number that is
computed from a size also carries its formula. Wherever the code depends on such a number's value,
the tracer reports a guard. From the guards, the tool works out which sizes to trace next.
"""
