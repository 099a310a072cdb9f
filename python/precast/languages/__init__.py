"""One package for each kind of kernel that is compiled from Python."""
