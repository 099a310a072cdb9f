"""The Python side of Precast: it talks to compilers that exist only in Python, and reports data."""
