"""python -m benchmarks [WORD ...] runs the jobs whose names hold any of the words."""

import pkgutil
import sys
import traceback
from importlib import import_module

from benchmarks import jobs
from benchmarks.harness import JOBS, Skip, run_race


def main(words):
    for module in pkgutil.iter_modules(jobs.__path__):
        import_module(f"{jobs.__name__}.{module.name}")
    print("| Job | Hooke | First call | Peak MB | Fastest peer | Ratio | Goal |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    failed = False
    for name, build in JOBS.items():
        if words and not any(word in name for word in words):
            continue
        try:
            cells = run_race(build())
        except Skip as reason:
            cells = [f"skipped: {reason}"]
        except Exception:
            traceback.print_exc()
            cells, failed = ["failed"], True
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
