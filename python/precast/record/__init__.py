"""Watches the calls that a user's script makes, for `precast record`.

This runs inside the script's own processes. It only reports what it sees, and src/record decides
what the manifest says.
"""
