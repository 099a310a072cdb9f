"""`precast verify`. The verifier runs the task, and the solution runs in a process of its own."""
