"""What `precast generate` needs of Python: a task's operations, and its constructor's source."""
