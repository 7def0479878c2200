"""How often a curve with no start reaches the optimum, at random scales and offsets.

python -m benchmarks.studies.curve_search [curves of each family] [first seed]
"""

import sys
import time

import hooke as hk
from tests.generated_curves import FAMILIES, excess


def main(count=50, first=100):
    for family in FAMILIES:
        missed, slowest = [], 0.0
        for seed in range(first, first + count):
            began = time.process_time()
            try:
                reached = excess(family, seed) < 1e-6
            except hk.HookeError:
                reached = False
            slowest = max(slowest, time.process_time() - began)
            if not reached:
                missed.append(seed)
        print(
            f"{family:16} {count - len(missed)}/{count}  slowest {slowest:.2f} s  missed {missed}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
