"""`precast verify`: a judge that holds the task, and a process of its own for the solution."""
