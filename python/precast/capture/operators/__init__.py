"""ATen's operators, on traced tensors. Importing a module registers its handlers.

`views` and `allocations` serve every function. The others need `fuse`, and reduce PyTorch's
computations to the few kinds of operation in `primitives`.
"""
