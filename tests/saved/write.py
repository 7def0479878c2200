"""Writes the current format version's files: PYTHONPATH=tests python tests/saved/write.py

Run it once, when the version is raised. Files of a released version are never written again.
"""

import json
from pathlib import Path

from every_fit import FITS, numbers, table

from hooke.inference.codec import VERSION

folder = Path(__file__).with_name(f"v{VERSION}")
folder.mkdir()
new = {name: values.tolist() for name, values in table(seed=1, n=4).items()}
expected = {}
for name, make in FITS.items():
    fit = make(table())
    fit.save(folder / f"{name}.fit.json")
    expected[name] = numbers(fit, new).tolist()
(folder / "expected.json").write_text(json.dumps({"new": new, "numbers": expected}) + "\n")
