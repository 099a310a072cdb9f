"""cuTile kernels: compiled by tileiras for a named target, and recorded in functions."""
