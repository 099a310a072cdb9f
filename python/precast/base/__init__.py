"""What every part of the worker shares: failures, the user's sources, and the target device."""
