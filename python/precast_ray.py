"""What the tool runs to reach a Ray cluster."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from precast.worker.cluster.driver import main

main()
