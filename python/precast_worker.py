"""What the tool runs to start a worker. It works under any interpreter that has Triton."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from precast.worker import main

main()
