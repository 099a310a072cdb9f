"""The worker process: it takes jobs from the tool, and runs each one in a fork."""
