"""python -m harness.replay FOLDER LIBRARY ENTRY: makes each call of a JSON list on the fake driver,
and prints the launches of each."""

import json
import sys

from harness.drivers import FakeCuda
from harness.library import Library

if __name__ == "__main__":
    cuda, library = FakeCuda(), Library(*sys.argv[1:3])
    launches = []
    for values in json.load(sys.stdin):
        library.run(sys.argv[3], *values, stream=cuda.stream())
        launches.append([vars(event) for event in cuda.events("launch")])
    json.dump(launches, sys.stdout)
