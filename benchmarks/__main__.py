"""python -m benchmarks [--survey] [WORD ...] runs the jobs whose names hold any of the words."""

import pkgutil
import sys
import traceback
from importlib import import_module

from benchmarks import jobs, survey
from benchmarks.harness import JOBS, Skip, run_race


def main(words):
    package, seconds = jobs, 3
    if words[:1] == ["--survey"]:
        package, seconds, words = survey, 0.4, words[1:]
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    print("| Job | Hooke | First call | Peak MB | Fastest peer | Ratio | Goal |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    failed = False
    for name, build in JOBS.items():
        home = getattr(build, "func", build).__module__
        if not home.startswith(package.__name__):  # imported for its helpers
            continue
        if words and not any(word in name for word in words):
            continue
        try:
            cells = run_race(build(), seconds)
        except Skip as reason:
            cells = [f"skipped: {reason}"]
        except Exception:
            traceback.print_exc()
            cells, failed = ["failed"], True
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
