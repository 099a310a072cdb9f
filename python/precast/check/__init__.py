"""Runs entry points with test data and compares results, for `test`, `verify` and `bench`."""
