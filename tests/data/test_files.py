"""A table reads the same however it was saved, or the reader says what is unclear."""

import datetime
import gzip
import io
import sys
import warnings

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from support import shared

import hooke as hk
from hooke.data.inputs import as_source
from hooke.data.words import is_unnamed

ROWS = [
    ["city", "price", "count"],
    ["Zürich", "1234.5", "3"],
    ["São Paulo", "-0.25", "1500"],
    ["Köln", "", "7"],
    ["Zürich", "15300.125", "22"],
    ["Köln", "640", "0"],
]
CLEAN = pl.DataFrame(
    {
        "city": ["Zürich", "São Paulo", "Köln", "Zürich", "Köln"],
        "price": [1234.5, -0.25, None, 15300.125, 640],
        "count": [3, 1500, 7, 22, 0],
    }
)


def joined(separator=",", rows=ROWS, cell=str):
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def grouped(thousands, decimal):
    def cell(text):
        if not text.lstrip("-")[:1].isdigit():
            return text
        number = f"{float(text):,}".removesuffix(".0")
        return '"' + number.translate({ord(","): thousands, ord("."): decimal}) + '"'

    return cell


PLAIN = joined()
HEAD, BODY = PLAIN.split("\n", 1)
SAME = {
    "plain": PLAIN,
    "tabs": joined("\t"),
    "bars": joined("|"),
    "decimal commas": joined(";").replace(".", ","),
    "tabs and decimal commas": joined("\t").replace(".", ","),
    "thousands commas": joined(cell=grouped(",", ".")),
    "thousands points": joined(";", cell=grouped(".", ",")),
    "thousands spaces": joined(";", cell=grouped("\u202f", ",")),
    "thousands apostrophes": joined(";", cell=grouped("'", ".")),
    "aligned left": joined("", cell=lambda text: text.ljust(12)),
    "aligned right": joined("", cell=lambda text: text.rjust(12)),
    "padded": joined(" , "),
    "quoted and padded": joined(" , ", cell=lambda text: f'"{text}"'),
    "quoted with spaces between": joined(" ", cell=lambda text: f'"{text}"'),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in the body": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "no last line end": PLAIN[:-1],
    "blank rows": "\n" + PLAIN.replace("\nKöln", "\n\n  \nKöln") + ",,\n\n",
    "error cell": PLAIN.replace(",,", ",#DIV/0!,"),
    "dash": PLAIN.replace(",,", ", - ,"),
    "typographic minus": PLAIN.replace("-", "−"),
    "separator line": "sep=;\n" + joined(";"),
    "comment inside": PLAIN.replace("\nKöln", "\n# second day\nKöln"),
    "utf-8 mark": PLAIN.encode("utf-8-sig"),
    "utf-16": joined("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big end": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "gzip": gzip.compress(PLAIN.encode()),
}
REMARKED = {
    "windows": (PLAIN.encode("cp1252"), "cp1252"),
    "title": ("Sales; by city, 2026\n\n" + PLAIN, "Sales"),
    "title in a wide row": ("Sales,,\n,,\n" + PLAIN, "Sales"),
    "title over decimal commas": ("Sales, 2026\n" + SAME["decimal commas"], "Sales"),
    "title over aligned": ("Sales by city in 2026\n\n" + SAME["aligned left"], "Sales"),
    "comments": ("# made by a, b, c\n# on Monday\n" + PLAIN, "made by"),
    "details": ("Operator,Ann\nRuns,5\nHeat,21.5\n\n" + PLAIN, "Operator"),
    "units": (f"{HEAD}\n,EUR/m2,pieces\n{BODY}", "units"),
    "mean": (PLAIN + "Average,4293.6,306\n", "Left out line 7"),
    "totals": (PLAIN + "Total,17174.375,1532\n", "line 7 .'Total"),
    "totals, mean and source": (PLAIN + "\nSum:,9,9\nMean,3,3\n\nSource: us\n", "Mean"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def quietly(path, **options):
    with warnings.catch_warnings(action="ignore"):
        return hk.read(path, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAME)
def test_saved_another_way(saved, form):
    assert_frame_equal(hk.read(saved(SAME[form])), CLEAN, check_dtypes=False, check_exact=True)


@pytest.mark.parametrize("form", REMARKED)
def test_what_is_left_out_is_reported(saved, form):
    content, remark = REMARKED[form]
    with warnings.catch_warnings(action="ignore"), pytest.warns(UserWarning, match=remark):
        assert_frame_equal(hk.read(saved(content)), CLEAN, check_exact=True)
    assert hk.scan(saved(content)).remarks(["price"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1\n\n3\n\n", {"x": [1, None, 3]}),
        ("x y\n1,5 2\n2,25 3,5\n", {"x": [1.5, 2.25], "y": [2, 3.5]}),
        ("x;y\n1,5;2,5\n3,5;4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("x\t\ty\n1\t\t2\n30000\t4\n", {"x": [1, 30000], "y": [2, 4]}),
        ("x y\n1\t2\n3\t4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x\ty\n1\t\n\t4\n5\t6\n", {"x": [1, None, 5], "y": [None, 4, 6]}),
        ("# x y\n1e-3 2\n3 4\n", {"x": [0.001, 3], "y": [2, 4]}),
        ("# run 3\n# x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("#,y\n1,2\n3,4\n", {"#": [1, 3], "y": [2, 4]}),
        ("t (s) v [m/s]\n1 2\n3 4\n", {"t (s)": [1, 3], "v [m/s]": [2, 4]}),
        ("top speed   mass\n1 2\n3 4\n", {"top speed": [1, 3], "mass": [2, 4]}),
        ("My first run\nx y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x y\n--- ---\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\ns,m\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("By,Ann\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("1,2\n3,4\n", {"V1": [1, 3], "V2": [2, 4]}),
        ("5.1,a\n4.9,b\n", {"V1": [5.1, 4.9], "V2": ["a", "b"]}),
        ("7\n8\n9\n", {"V1": [7, 8, 9]}),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "2019": [1, 3], "2020": [2, 4]}),
        ("g,h\na,b\nc,d\n", {"g": ["a", "c"], "h": ["b", "d"]}),
        ("x,y\nNA,NA\n1,2\n3,4\n", {"x": [None, 1, 3], "y": [None, 2, 4]}),
        ("g,y\na,oops\na,2\nb,3\n", {"g": ["a", "a", "b"], "y": ["oops", "2", "3"]}),
        ("n,y\nAnn,ill\nBo,2\nCy,3\n", {"n": ["Ann", "Bo", "Cy"], "y": ["ill", "2", "3"]}),
        ("y,g\n1,a\n2,b\n,c\n", {"y": [1, 2, None], "g": ["a", "b", "c"]}),
        ("#,y\n#a,1\n#b,2\n", {"#": ["#a", "#b"], "y": [1, 2]}),
        ("y\n<0.5\n2\n3\n", {"y": ["<0.5", "2", "3"]}),
        ("y,g\n1,a|b\n2,c|d\n3,e|f\n", {"y": [1, 2, 3], "g": ["a|b", "c|d", "e|f"]}),
        ('y,g\n1,5" pipe\n2,a\n3,6" pipe\n', {"y": [1, 2, 3], "g": ['5" pipe', "a", '6" pipe']}),
        ('y,g\n1,"a,\n""b"""\n2,c\n', {"y": [1, 2], "g": ['a,\n"b"', "c"]}),
        ("g,y\ntotal,1\npart,2\ntotal,3\n", {"g": ["total", "part", "total"], "y": [1, 2, 3]}),
        ("g,y\nPoor,1\nGood,9\nAverage,3\n", {"g": ["Poor", "Good", "Average"], "y": [1, 9, 3]}),
        ("g,y\nEsso,1\nBP,2\nTotal,30\n", {"g": ["Esso", "BP", "Total"], "y": [1, 2, 30]}),
        ("g;y\na;1,5\nb;2\nTotal;3,5\n", {"g": ["a", "b"], "y": [1.5, 2]}),
        ("t\n2026-03-01 29:00\n", {"t": ["2026-03-01 29:00"]}),
        ("g,y\nNone,1\nLow,2\n", {"g": ["None", "Low"], "y": [1, 2]}),
        ("x,y\n1,2\n3\n5,6\n", {"x": [1, 3, 5], "y": [2, None, 6]}),
        ("x,x\n1,2\n3,4\n", {"x": [1, 3], "x (2)": [2, 4]}),
        ("^x$,*\n1,2\n3,4\n", {"^x$": [1, 3], "*": [2, 4]}),
        ("id\n9007199254740993\n1\n", {"id": [9007199254740993, 1]}),
        ('x,y\n"1,234",0.5\n"12,34,567",2\n', {"x": [1234, 1234567], "y": [0.5, 2]}),
        ("x;y\n1.234;0,5\n2.345;2\n", {"x": [1234, 2345], "y": [0.5, 2]}),
        ("x,y\n1.234,1\n2.345,2\n", {"x": [1.234, 2.345], "y": [1, 2]}),
        ("x,y\n", {"x": [], "y": []}),
    ],
)
def test_small_tables(saved, text, expected):
    assert quietly(saved(text)).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    "text",
    [
        '"","x","y"\n"1",5,2\n"2",6,4\n',
        '"x" "y"\n"1" 5 2\n"2" 6 4\n',
        "x y\n1 5 2\n2 6 4\n",
        "x\ty\nann\t5\t2\nbo\t6\t4\n",
        "   x  y\n0  5  2\n1  6  4\n",
    ],
)
def test_row_names_stay_unnamed(saved, text):
    frame = quietly(saved(text))
    assert is_unnamed(frame.columns[0])
    assert frame[:, 1:].to_dict(as_series=False) == {"x": [5, 6], "y": [2, 4]}


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y",
     "%d %B %Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S.%f", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"],
)  # fmt: skip
def test_dates(saved, spelling):
    moments = [datetime.datetime(2026, 4, 3, 0, 5), datetime.datetime(1999, 9, 30, 12, 30)]
    text = "when;y\n" + "".join(f"{moment:{spelling}};1\n" for moment in moments)
    expected = moments if "%M" in spelling else [moment.date() for moment in moments]
    assert hk.read(saved(text))["when"].to_list() == expected
    assert hk.scan(saved(text)).is_date("when")


def test_time_zones_become_utc(saved):
    frame = hk.read(saved("t\n2026-01-01T12:00:00Z\n2026-01-01 07:00-05:30\n"))
    assert [f"{t:%H:%M}" for t in frame["t"]] == ["12:00", "12:30"]


@pytest.mark.parametrize(
    ("text", "option", "settled"),
    [
        ('x,y\n"1,234",1\n"2,345",2\n', "decimal", {".": 1234, ",": 1.234}),
        ("x;y\n1.234;1\n987;2\n", "decimal", {".": 1.234, ",": 1234}),
        (
            "x,y\n03/04/2026,1\n05/04/2026,2\n",
            "dates",
            {"dmy": datetime.date(2026, 4, 3), "mdy": datetime.date(2026, 3, 4)},
        ),
    ],
)
def test_ambiguity_names_its_option(saved, text, option, settled):
    path = saved(text)
    with pytest.raises(hk.HookeError, match=f"'x'.*{option}="):
        hk.read(path)
    with pytest.raises(hk.HookeError, match=f"--{option}"):
        hk.scan(path).gather(["x"])
    assert hk.scan(path).gather(["y"]).columns["y"].tolist() == [1, 2]
    for value, first in settled.items():
        assert hk.read(path, **{option: value})["x"][0] == first


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["1.5", "2", "about 3", "4"], "row 3 has 'about 3'"),
        (["1,5", "2,5", "3,5", "x"], "row 4 has 'x'"),
        (["1.5", "2,5", "3.5"], "row 2 has '2,5'"),
        (["1.5 kg", "2 kg", "3 kg", "4 kg", "5 kg"], "with a unit"),
        (["2026-01-03", "2026-01-04", "soon"], "mostly dates, but row 3"),
        (["13/01/2026", "01/13/2026"], "dates stored as text"),
        (["ND"] * 9 + list("123456"), "holds numbers, but row 1 has 'ND'"),
        (["10mg", "20mg", "10mg", "20mg"], None),
    ],
)
def test_numbers_do_not_become_a_factor_unremarked(saved, cells, complaint):
    path = saved("i;x\n" + "".join(f"1;{cell}\n" for cell in cells))
    for data in (path, hk.read(path)):
        said = as_source(data).gather(["x"]).columns["x"].complaint
        assert complaint in said if complaint else not said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n1,2\n3,4\n1,234,5\n6,7\n8,9\n", "line 4 .* has 3 cells"),
        ("x,y,z\n1,2,3\n1,2\n1,2,3,4\n1,2,3\n1,2,3\n", "line 4 .* has 4 cells"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n7 8 9\n", "line 3 .* Write NA"),
        ('x,y\n1,"a\n2,b\n3,"c\n4,d\n', "line 2 .* quote"),
        ("x,y\n1,2,5\n2,3,5\n3,4,25\n", "line 2 .* has 3 cells"),
        ("x y g\n1 2 New York\n2 4 San Jose\n", "line 2 .* has 4 cells"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),  # workers must agree on the id
        (b"PK\x03\x04 not a workbook", "workbook"),
        (b"PAR1 not Parquet", "Cannot read"),
        (bytes(range(256)), "not a table|not text"),
    ],
)
def test_refusals(saved, content, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.scan(saved(content)).gather(["x"])


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("Größe", "cp1252"), ("España", "cp1252"), ("€ “a”", "cp1252"), ("µg °C", "cp1252"),
     ("perché è", "cp1252"), ("Нижний Новгород и Москва", "cp1251"),
     ("👨‍🔧 ✅", "utf-8"), ("é", "utf-8")],
)  # fmt: skip
def test_short_files_in_code_pages(saved, label, encoding):
    assert quietly(saved(f"g,y\n{label},1\nb,2\n".encode(encoding)))["g"][0] == label


def test_options(saved):
    path = saved("a b\n1:2\nЦена:x\n3:4\n".encode("koi8-r"))
    frame = hk.read(path, separator=":", encoding="koi8-r", skip=2)
    assert frame.to_dict(as_series=False) == {"Цена": [3], "x": [4]}
    assert hk.read(saved("1,2\n3,4\n"), header=True).columns == ["1", "2"]
    assert quietly(saved("a,b\nc,d\n"), header=False).height == 2
    for wrong in ({"seperator": ";"}, {"decimal": ";"}, {"encoding": "rot13"}, {"skip": -1}):
        with pytest.raises(hk.HookeError):
            hk.read(path, **wrong)
    with pytest.raises(hk.HookeError, match=r"Did you mean .*table\.csv"):
        hk.read(path.with_name("tabel.csv"))


def test_names_ignore_case_padding_and_units(saved):
    source = hk.scan(saved(" Sales ,Mass (kg),ab,AB\n1,2,3,4\n5,6,7,8\n"))
    assert [source.resolve(n) for n in ("sales", "mass", "AB")] == ["Sales", "Mass (kg)", "AB"]
    assert source.gather(["SALES"]).columns["SALES"].tolist() == [1, 5]
    with pytest.raises(hk.HookeError, match="differ only by case"):
        source.resolve("Ab")


def test_spring_data_is_two_columns():
    frame = hk.read(shared("textbook/springData.txt"))
    assert (frame.columns, frame.height) == (["Distance (m)", "Mass (kg)"], 19)


def test_remarks(saved):
    frame = {"g": ["Male", "male ", "f", "f", "f"], "y": [1.0, 2, 3, 5, 11]}
    alike, total = as_source(frame).remarks(["g", "y"])
    assert "'Male' and 'male'" in alike
    assert "Row 5 equals the sum" in total
    assert as_source({"y": [1.0, 2, 3, 5, 12]}).remarks(["y"]) == []
    inner = hk.scan(saved("g,y\na,1\na,2\nSubtotal,3\nb,4\nb,7\n"))
    assert "line 4 ('Subtotal" in inner.remarks(["y"])[0]


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Some notes")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "A title")
        sheet.write_row(2, 1, ["day", "x", "g"])
        dated = book.add_format({"num_format": "dd/mm/yyyy"})
        for row, x in enumerate([1 / 3, 1.234e-12, "2.5", None], 3):
            sheet.write_datetime(row, 1, datetime.date(2026, 4, row), dated)
            sheet.write_row(row, 2, [x, "a\tb"])
        sheet.write_formula(6, 2, "=1/0", None, "#DIV/0!")
        book.add_worksheet("More").write_column(0, 0, ["z", 1.234, 2.345])
    frame = quietly(path)
    assert frame["x"].to_list() == [1 / 3, 1.234e-12, 2.5, None]
    assert frame["day"][0] == datetime.date(2026, 4, 3)
    assert hk.read(path, sheet="more").equals(hk.read(path, sheet=3))
    assert hk.read(path, sheet=3)["z"].to_list() == [1.234, 2.345]
    with pytest.raises(hk.HookeError, match="Did you mean 'Data'"):
        hk.read(path, sheet="Date")


def test_a_stored_number_is_not_taken_for_thousands(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["x", "y", "z"], [1.234, "1,5", "1.234"], [2, "2", "2.345"]]):
            sheet.write_row(row, 0, cells)
    assert hk.read(path, decimal=",").row(0) == (1.234, 1.5, 1234)
    assert hk.scan(path).gather(["x"]).columns["x"].tolist() == [1.234, 2]


def test_rows_between_stray_quotes_are_reported(saved):
    with pytest.warns(UserWarning, match="line 3 .* runs on for 3 lines"):
        hk.read(saved('y,g\n1,a\n2,"b\n3,c\n4,d"\n5,e\n'))


def test_patterns_join_files_by_column_name(saved, tmp_path):
    saved("Y;x\n4;3\nTotal;3\n", "run10.csv")
    saved("x,y\n1,2.5\n", "run9.csv")
    assert quietly(tmp_path / "run*.csv").rows() == [(1, 2.5), (3, 4)]
    saved("x,z\n1,2\n", "run11.csv")
    with pytest.raises(hk.HookeError, match="column 'y'"):
        hk.read(tmp_path / "run*.csv")


def test_parquet_folder_and_standard_input(tmp_path, monkeypatch):
    CLEAN.write_parquet(tmp_path / "parts", partition_by="count")
    assert_frame_equal(hk.read(tmp_path / "parts"), CLEAN.sort("count"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["utf-16"])))
    assert_frame_equal(hk.read("-"), CLEAN)


def test_any_arrow_stream():
    class Foreign:
        def __arrow_c_stream__(self, requested_schema=None):
            return CLEAN.__arrow_c_stream__(requested_schema)

    assert as_source(Foreign()).gather(["count"]).columns["count"].sum() == 1532


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_survive_saving(saved, seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(3, 30))
    labels = ["a b", "c,d", 'e"f', "g;h", "é", "it's"]
    makers = [
        lambda: random.normal(size=n) * 10.0 ** random.integers(-8, 8),
        lambda: random.integers(-5000, 5000, n),
        lambda: random.choice(labels, n),
    ]
    kinds = random.integers(0, 3, random.integers(2, 6))
    frame = pl.DataFrame({f"c{at}": makers[kind]() for at, kind in enumerate(kinds)})
    separator = str(random.choice([",", ";", "\t", "|"]))
    text = frame.write_csv(separator=separator, decimal_comma=bool(random.integers(2)))
    assert_frame_equal(hk.read(saved(text)), frame, check_exact=True)


def test_long_identifiers_stay_apart(saved):
    rows = "".join(f"8944500000000000000{k % 2},{k},{k * (k % 2) + k % 3}\n" for k in range(12))
    for more in ("", "NA,1,1\n"):
        path = saved("id,x,y\n" + rows + more)
        assert (
            hk.read(path)["id"].drop_nulls().n_unique() == len(hk.lm("y ~ x", path, by="id")) == 2
        )
        with pytest.raises(hk.HookeError, match="too many digits"):
            hk.lm("y ~ id", path)
    assert hk.read(saved("x\n1.5\n100000000000000000000\n"))["x"].to_list() == [1.5, 1e20]
    ids = [None, *(123456789012345678 + k // 2 for k in range(9))]
    frame = pl.DataFrame({"id": ids, "y": range(10)})
    with pytest.raises(hk.HookeError, match="too long to tell apart"):
        hk.lm("y ~ 1", frame, cluster="id")
    for formula, cluster in [("y ~ 1", "id"), ("y ~ factor(id)", None)]:
        with pytest.raises(hk.HookeError, match="may have lost digits"):
            hk.lm(formula, frame.cast(pl.Float64), cluster=cluster)


def test_a_subtotal_far_down_is_remarked(saved):
    rows = "".join(f"a,{k % 7}\n" for k in range(400))
    for foot in ("", "Subtotal,1197\nTotal,2394\n"):
        path = saved(f"g,y\n{rows}Subtotal,1197\n{rows}{foot}")
        assert "Kept line 402" in str(hk.mean("y", path))


def test_files_read_together_share_a_decimal_mark(saved):
    saved("x,y\n1.234,2\n2.345,3\n", "a.csv")
    path = saved("x\ty\n1.234\t3,5\n2.345\t4,5\n", "b.csv")
    with pytest.raises(hk.HookeError, match="different decimal marks"):
        hk.read(path.with_name("*.csv"))
    saved("x\ty\n1\t2\n2\t3\n", "a.csv")
    assert hk.read(path.with_name("*.csv"))["x"].to_list() == [1, 2, 1234, 2345]


def test_codes_predict_from_a_file_in_which_they_look_like_numbers(saved):
    fit = hk.lm("y ~ factor(g)", saved("g,y\n01,1\n01,3\n02,5\n02,7\nA,9\nA,13\n"))
    assert fit.predict(saved("g\n02\n01\n", "new.csv")) == pytest.approx([6, 2])


def test_stored_durations_and_huge_numbers_are_numbers(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm:ss"})
        sheet.write_row(0, 0, ["atoms", "time", "day"])
        sheet.write_column(1, 0, [6.02e23, 1e19, 3e25])
        sheet.write_column(1, 1, [0.0625, 1.5, 70], hours)
        sheet.write_column(1, 2, [5, 6, 70], book.add_format({"num_format": "yyyy-mm-dd"}))
    frame = hk.read(path)
    assert frame["atoms"].to_list() == [6.02e23, 1e19, 3e25]
    assert frame["time"].to_list() == [0.0625, 1.5, 70]
    assert frame["day"][0] == datetime.date(1900, 1, 5)


def test_each_workbook_of_a_pattern_says_which_sheet_was_read(tmp_path):
    for name, sheets in {"a": ["Data"], "b": ["Draft", "Final"]}.items():
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            for sheet in sheets:
                book.add_worksheet(sheet).write_column(0, 0, ["y", 1, 2])
    with pytest.warns(UserWarning, match="Read the sheet 'Draft'"):
        hk.read(tmp_path / "*.xlsx")


def test_a_row_of_only_separators_is_reported(saved):
    with pytest.warns(UserWarning, match="empty cells, as on line 3"):
        assert hk.read(saved("x,y\n1,2\n,\n3,4\n,\n")).height == 2


def test_one_column_and_one_row_under_a_unit(saved):
    assert hk.read(saved("Mass (g)\n1000\n")).to_dict(as_series=False) == {"Mass (g)": [1000]}


def test_a_file_with_commas_between_cells_takes_no_decimal_comma_from_another(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1;2,5\n2;3,5\n")
    (tmp_path / "b.csv").write_text("x,y\n" + "1,2\n" * 400 + "3,1.234\n")
    with pytest.raises(hk.HookeError, match="different decimal marks"):
        hk.read(tmp_path / "*.csv")
