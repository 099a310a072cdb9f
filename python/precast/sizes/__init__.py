"""Arithmetic on sizes that are known only at run time."""
