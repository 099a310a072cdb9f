"""Describes and compiles Triton kernels. Import it only once a stand-in device is in place."""
