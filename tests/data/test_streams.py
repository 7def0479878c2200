"""Memory, a stream and a cluster give the same answers."""

import os
import pickle
import signal
import threading
from importlib import import_module
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import hooke as hk
from hooke.cli.app import app
from hooke.data import chunks, delimited, files, tables
from hooke.data.cluster import active_client, spread
from hooke.data.inputs import as_source

N = 3_000
CUTS = [0, 1_100, 1_100, 2_200, 2_900, N]  # an empty part, one of missing rows, and a new level


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    row = np.arange(N)
    x, z = random.gamma(3, size=N), random.normal(size=N)
    g = np.where(row < 2_950, random.choice(["m", "n", "7"], N), "a late one")
    y = 1 + x + (g == "n") + random.normal(size=N) * x
    columns = {"x": x, "z": z, "g": g, "y": y, "k": random.poisson(np.exp(0.2 * x)), "row": row}
    absent = pl.col("row").is_between(1_100, 2_199)
    return pl.DataFrame(columns).with_columns(pl.when(~absent).then(pl.exclude("row")))


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    frame.write_csv(folder / "whole.csv")
    for at, (start, stop) in enumerate(pairwise(CUTS)):
        frame[start:stop].write_parquet(folder / f"part{at}.parquet")
        frame[start:stop].write_csv(folder / f"part{at}.csv", separator=";", decimal_comma=True)
    return folder


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    quiet = {  # a cluster spends much of its time watching itself
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.worker.memory.monitor-interval": "10s",
    }
    with (
        dask.config.set(quiet),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with Client(cluster.scheduler.address) as client:
        yield client


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(delimited, "RANGE_BYTES", 30_000)
    monkeypatch.setattr(tables, "_PIECE_CELLS", 1)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    monkeypatch.setattr("hooke.models.curve.problem.SAMPLED", 500)  # or it takes all rows at once


@pytest.fixture
def streamed():
    with hk.configure(memory_mb=0):
        yield


def partitioned(frame):
    pandas = frame.to_pandas()
    return dd.from_map(lambda a, b: pandas[a:b], CUTS[:-1], CUTS[1:], meta=pandas[:0])


def estimates(result):
    return np.column_stack([result.columns()["estimate"], result.columns()["std_error"]])


MODELS = {
    "lm": lambda data: estimates(hk.lm("y ~ poly(x, 2) + g * z", data, se="hc3")),
    "lm with clusters": lambda data: estimates(hk.lm("y ~ x", data, cluster="k")),
    "predictions": lambda data: hk.lm("y ~ x + g", data, se="classical").predict(data),
    "groups": lambda data: estimates(hk.lm("y ~ x", data, by="g", se="classical")),
    "glm": lambda data: hk.glm("k ~ x + g", data, family="poisson", se="classical").cov,
    "curve": lambda data: hk.curve("k ~ exp(b * x)", data, start={"b": 0.2}, se="classical").coef,
    "mle": lambda data: hk.mle("gamma", "x", data=data).coef,
    "polynomial": lambda data: hk.polynomial("y ~ x", data).coef,
    "subsets": lambda data: hk.subsets("y ~ x + z + g", data).coef,
    "lasso": lambda data: hk.lasso("y ~ x + z + g", data).coef,
    "cv": lambda data: hk.cv(hk.lm("y ~ x + z", data, se="classical")).scores["mse"],
    "mean": lambda data: estimates(hk.mean("y", data)),
    "t test": lambda data: hk.t_test("y ~ I(z > 0)", data).statistic,
}


def assert_ten_digits(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize("model", MODELS)
def test_streams_agree_with_memory(frame, folder, model):
    expected = MODELS[model](frame)
    with hk.configure(memory_mb=0):
        assert_ten_digits(MODELS[model](folder / "part*.parquet"), expected)


@pytest.mark.parametrize("memory_mb", [0, 300])
def test_every_kind_of_stream(frame, folder, memory_mb):
    expected = MODELS["lm"](frame)
    with hk.configure(memory_mb=memory_mb):
        for data in (folder / "whole.csv", folder / "part*.csv", frame.lazy()):
            assert_ten_digits(MODELS["lm"](data), expected)


def test_checks_and_the_bootstrap(frame, folder, client, streamed):
    kept, stream, remote = (
        hk.lm("y ~ x", data, se="classical")
        for data in (frame, folder / "part*.parquet", partitioned(frame))
    )
    assert kept.checks()
    assert str(kept) == str(stream) == str(remote)
    resampled = [hk.bootstrap(fit, resamples=200) for fit in (stream, remote)]
    assert "Poisson weights" in str(resampled[0])
    assert_ten_digits(*(result.replicates for result in resampled))


@pytest.mark.parametrize("model", MODELS)
def test_a_cluster_agrees_with_memory(frame, client, model):
    assert_ten_digits(MODELS[model](partitioned(frame)), MODELS[model](frame))


@pytest.mark.parametrize("name", ["whole.csv", "part*.parquet"])
def test_files_on_a_cluster(frame, folder, client, name):
    source = hk.scan(folder / name, on_cluster=True)
    assert_ten_digits(MODELS["predictions"](source), MODELS["predictions"](frame))
    places = source.reduce(["x"], lambda block: {os.getpid()}, set.union)
    assert os.getpid() not in places


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_ranges_of_a_file_hold_each_row_once(tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(delimited, "RANGE_BYTES", 97)
    lines = ["g,row", *(f"a,{row}" for row in range(300)), "Total,44850"]
    (path := tmp_path / "ranges.csv").write_bytes(line_end.join(lines).encode())
    rows = hk.scan(path, on_cluster=True).gather(["row"]).columns["row"]
    assert rows.tolist() == list(range(300))


def test_dask_without_a_cluster(frame, folder):
    data = dd.read_parquet(folder / "part*.parquet")
    assert_ten_digits(MODELS["predictions"](data), MODELS["predictions"](frame))


def test_a_fit_leaves_its_data_on_the_cluster(frame, client):
    fit = hk.lm("y ~ x", partitioned(frame), se="classical")
    assert len(pickle.dumps(fit)) < 5_000
    assert (
        list(spread(lambda item: (os.getpid(), fit.data.source.n_rows), "ab"))
        == [(os.getpid(), N)] * 2
    )


def test_batches_spread_over_workers_in_order(client):
    table = np.arange(20) ** 2
    work = np.errstate(all="ignore")(lambda i: (table[i], os.getpid()))
    squares, places = zip(*spread(work, range(20)), strict=True)
    assert np.array_equal(squares, table)
    assert os.getpid() not in places
    lock = threading.Lock()  # which cannot travel
    assert list(spread(lambda i: i + lock.locked(), range(3))) == [0, 1, 2]


def tasks_so_far(cluster):
    return cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_resamples_on_a_cluster_are_the_same(frame, cluster):
    fit = hk.lm("y ~ x", frame[:300])
    here = hk.bootstrap(fit, resamples=5_000).replicates
    before = tasks_so_far(cluster)
    with Client(cluster.scheduler.address):
        assert_ten_digits(hk.bootstrap(fit, resamples=5_000).replicates, here)
    assert tasks_so_far(cluster) > before


def test_scheduler_option(frame, folder, cluster, tmp_path):
    import_module("hooke.cli.linear")
    path, saved = folder / "whole.csv", tmp_path / "table.csv"
    options = ["--scheduler", cluster.scheduler.address, "-o", str(saved), "--se", "classical"]
    before = tasks_so_far(cluster)
    app(["lm", str(path), "y ~ x + g", *options], standalone_mode=False)
    active_client().close()
    assert tasks_so_far(cluster) > before
    assert_ten_digits(pl.read_csv(saved)["estimate"], hk.lm("y ~ x + g", frame).coef)


def test_a_worker_stopped_in_mid_pass(frame, client, tmp_path):
    here, mark = os.getpid(), tmp_path / "stopped"

    def stop_once(block):
        if len(block) == 700 and os.getpid() != here and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    fit = hk.lm("y ~ x + g", as_source(partitioned(frame)).amended(stop_once))
    assert mark.exists()
    assert_ten_digits(estimates(fit), estimates(hk.lm("y ~ x + g", frame)))


def count_loads(monkeypatch):
    asked = []
    load = delimited._Text.load
    monkeypatch.setattr(
        delimited._Text, "load", lambda *call: asked.append(list(call[1])) or load(*call)
    )
    return asked


def test_columns_that_fit_are_parsed_once(folder, monkeypatch):
    asked = count_loads(monkeypatch)
    source = hk.scan(folder / "whole.csv")
    str(hk.lm("y ~ poly(x, 2) + g", source, se="robust"))
    assert asked == [["y", "x", "g"]] * len(list(source.stored.pieces([])))


def test_what_cannot_stream_says_so(frame, streamed):
    with pytest.raises(hk.HookeError, match=r"knn needs all 90,000 rows.*memory_mb"):
        hk.knn("y ~ x", pl.concat([frame] * 30).lazy())


def test_progress(folder, streamed, capsys):
    hk.lm("y ~ x", folder / "whole.csv", progress=True)
    assert "Reading" in capsys.readouterr().err


def test_the_predict_command_streams(frame, folder, tmp_path):
    fit = hk.lm("y ~ x + g", frame)
    fit.save(saved := tmp_path / "fit.json")
    output = tmp_path / "predicted.csv"
    import_module("hooke.cli.predict")
    command = ["predict", saved, folder / "part*.csv", "--memory-mb", 0, "-o", output]
    with hk.configure():  # puts back what --memory-mb changes
        app(list(map(str, command)), standalone_mode=False)
    found = pl.read_csv(output, null_values="NA")["high"].to_numpy()
    assert_ten_digits(found, fit.predict_interval(frame)["high"].to_numpy())


def test_a_changed_file_says_so(frame, tmp_path, streamed):
    frame.write_csv(path := tmp_path / "changing.csv")
    fit = hk.lm("y ~ x", path)
    frame[1:].write_csv(path)
    with pytest.raises(hk.HookeError, match="changed"):
        fit.rows()


def test_a_fit_is_not_saved_over_its_data(folder):
    with pytest.raises(hk.HookeError, match="is an input"):
        hk.lm("y ~ x", folder / "part*.csv").save(folder / "part2.csv")


def late(tmp_path, usual, last, rows=9_000):
    path = tmp_path / "late.csv"
    cells = [usual[row % len(usual)] for row in range(rows)] + last
    path.write_text("x;y\n" + "".join(f"{cell};{row % 7}\n" for row, cell in enumerate(cells)))
    return path


@pytest.mark.parametrize("memory_mb", [0, 300])
@pytest.mark.parametrize(
    ("usual", "last", "first_value", "last_value"),
    [
        (["1", "2"], "2.5", 1, 2.5),
        (["1", "2"], "2,5", 1, 2.5),
        (["1,234", "2"], "0,5", 1.234, 0.5),
        (["1,234", "2"], "1,234,567", 1234, 1234567),
        (["0,5", "NA"], "1.234", 0.5, 1234),
        (["1.5", "-"], " 1 000.5", 1.5, 1000.5),
        (["", "NA"], "3", np.nan, 3),
        (["02/01/1970"], "13/01/1970", 1, 12),
        (["02/01/1970"], "01/13/1970", 31, 12),
    ],
)
def test_a_late_row_settles_the_type(tmp_path, memory_mb, usual, last, first_value, last_value):
    with hk.configure(memory_mb=memory_mb):
        blocks = hk.scan(late(tmp_path, usual, [last])).blocks(["x"], 1_000)
        x = np.concatenate([block.columns["x"] for block in blocks])
    np.testing.assert_equal([len(x), x[0], x[-1]], [9_001, first_value, last_value])


@pytest.mark.parametrize("memory_mb", [0, 300])
def test_a_late_word(tmp_path, memory_mb):
    with hk.configure(memory_mb=memory_mb):
        path = late(tmp_path, ["01", "02"], ["oops", "01"])
        with pytest.raises(hk.HookeError, match="row 9001 has 'oops'"):
            hk.lm("y ~ x", path)
        assert hk.lm("y ~ factor(x)", path).terms[1:] == ["factor(x)[02]", "factor(x)[oops]"]
        fit = hk.lm("y ~ x", late(tmp_path, ["a", "b"], ["A", "Total"]))
        assert fit.stats["n"] == 9_001
        assert "'A' and 'a'" in str(fit)
        assert "line 9,003" in str(fit)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_no_row_is_lost_at_the_seams(tmp_path, encoding):
    labels = ["plain"] * 4_000 + ['say "hi"', "two\nlines, é", "a,b"] * 3_000
    table = pl.DataFrame({"row": range(len(labels)), "label": labels})
    path = tmp_path / "seams.csv"
    path.write_bytes(table.write_csv(line_terminator="\r\n").encode(encoding))
    with pytest.warns(match="cp1252") if encoding == "cp1252" else np.errstate():
        assert hk.read(path).equals(table)
