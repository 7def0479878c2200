import json

import numpy as np
import pytest
from every_fit import FITS, numbers, table
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT

import hooke as hk
from hooke.inference import codec

DATA, NEW = table(), table(seed=1, n=12)
KEPT = sorted((ROOT / "tests" / "saved").glob("v*/*.fit.json"))


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_prints_and_predicts_the_same(name, tmp_path):
    fit, path = FITS[name](DATA), tmp_path / "fit.json"
    fit.save(path)
    loaded = hk.load(path)
    assert str(loaded) == str(fit) and loaded.table().equals(fit.table())
    assert_array_equal(numbers(loaded, NEW), numbers(fit, NEW))
    content = json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded.save(path)
    assert json.loads(path.read_text()) == content
    if name not in ("knn", "smooth"):
        assert repr(float(np.median(DATA["x"][:119]))) not in path.read_text()
    with pytest.raises(hk.HookeError, match="data="):
        hk.bootstrap(loaded)
    assert hk.load(path, data=DATA).data.tally.n == 120


@pytest.mark.parametrize("path", KEPT, ids=[f"{path.parent.name}/{path.name}" for path in KEPT])
def test_files_of_every_format_version_open(path):
    fit, then = hk.load(path), json.loads(path.with_name("expected.json").read_text())
    assert_allclose(
        numbers(fit, then["new"]), then["numbers"][path.name.partition(".")[0]], rtol=1e-9
    )
    assert fit.formula in str(fit)


def test_the_current_format_has_files_of_every_kind_with_todays_fields():
    def fields(value):
        return (
            {key: fields(item) for key, item in value.items() if key != "float"} or None
            if isinstance(value, dict)
            else None
        )

    for name, make in FITS.items():
        path = ROOT / "tests" / "saved" / f"v{codec.VERSION}" / f"{name}.fit.json"
        assert fields(codec.encode(make(DATA))) == fields(json.loads(path.read_text())["fit"]), name


def test_other_data_and_other_files_are_refused(tmp_path):
    path = tmp_path / "fit.json"
    FITS["lm"](DATA).save(path)
    with pytest.raises(hk.HookeError, match="not the data"):
        hk.load(path, data=DATA | {"y": DATA["y"][::-1]})
    whole = json.loads(path.read_text())
    path.write_text(json.dumps(whole, indent=4, sort_keys=True))
    assert hk.load(path).stats["n"] == 120
    for content, cause in [
        (json.dumps(whole | {"version": 99}), "Upgrade"),
        (json.dumps(whole).replace('"n": 120', '"n": 121'), "damaged"),
        (json.dumps(whole)[:500], "not a whole saved fit"),
        ("[" * 100_000, "not a whole saved fit"),
    ]:
        path.write_text(content)
        with pytest.raises(hk.HookeError, match=cause):
            hk.load(path)


JUNK = [
    None,
    -1,
    1e300,
    "",
    "os.system",
    "__import__('os')",
    [],
    {},
    [[1]],
    True,
    {"saved_as": "os.system"},
]


def places(value):
    keys = (
        value
        if isinstance(value, dict)
        else range(min(len(value), 2))
        if isinstance(value, list)
        else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", ["lm", "lm-bases", "glm", "curve", "mle", "lasso", "knn"])
def test_any_edit_with_a_matching_hash_gives_a_fit_or_a_hooke_error(name, tmp_path):
    rng, path, refused = np.random.default_rng(0), tmp_path / "fit.json", 0
    original = codec.document(FITS[name](DATA))
    for _ in range(150):
        whole = json.loads(original)
        found = list(places(whole["fit"]))
        holder, key = found[rng.integers(len(found))]
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = JUNK[rng.integers(len(JUNK))]
        path.write_text(json.dumps(whole | {"sha256": codec.digest(whole["fit"])}))
        try:
            with np.errstate(all="ignore"):
                fit = hk.load(path)
                assert str(fit) and len(numbers(fit, NEW))
        except hk.HookeError:
            refused += 1
    assert refused > 75
