"""Label tables as people and spreadsheets save them."""

import csv
import unicodedata

import pytest

from experiments.uses.labels import read_labels
from experiments.uses.spreadsheets import write_table

NAMES = ["day 1/a.tif", "day 1/caf\u00e9.tif", "day 2/a.tif", "day 2/007.png"]
TABLE = "name,label\nday 1/a.tif,live\nday 1/caf\u00e9.tif,s\u00e9ch\u00e9\nday 2/007.png,live\n"
EXPECTED = ["live", "s\u00e9ch\u00e9", "", "live"]


def read(tmp_path, content, names=NAMES):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "labels.csv", names)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace("\n", "\r").encode("cp1252"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Plate 4, by eye\n,\n" + TABLE + ",\n\n",
        TABLE.partition("\n")[2],
        TABLE.replace("name,label", "Bild,Klasse"),
        TABLE.replace(",", " , "),
        TABLE.replace("\n", ",,\n"),
        TABLE + "day 2/a.tif,\nday 1/a.tif,live\n",
        TABLE + "day 2/a.tif,#N/A\n",
        TABLE.replace("day", "C:\\Users\\me\\Day").replace("/", "\\"),
        TABLE.replace("day 1/caf\u00e9.tif", "caf\u00e9").replace("day 2/007.png", "7"),
        unicodedata.normalize("NFD", TABLE),
        'Class,notes,File Name\nlive,"a, b",day 1/a.tif\ns\u00e9ch\u00e9,,caf\u00e9.TIF\nlive,"x\ny",007.png',
    ],
)
def test_every_spelling_gives_the_same_labels(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize("header", ["", "name,label\n", "row,digit\n"])
def test_rows_of_an_array_are_named_by_number(tmp_path, header):
    assert read(tmp_path, header + "0,1\n2,0\n3,1.0\n", ["00", "01", "02", "03"]) == ["1", "", "0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE + "b.tif,dead", "line 5: no image is called 'b.tif'"),
        ("b.tif,dead\n007.png,live", "line 1: no image is called 'b.tif'"),
        (TABLE + "a.tif,dead", "line 5: 'a.tif' could be 'day 1/a.tif' or 'day 2/a.tif'"),
        (TABLE + "007.png,dead", "line 5.*both 'live' and 'dead'"),
        (TABLE + "day 2/a.tif,dead, mostly", "line 5.*more cells"),
        (TABLE.replace(",live", ',"live', 1), "quote"),
        ("007.png,live,green", "which column"),
        ("name,label\nx.png,cat", "no row"),
        ("", "no row"),
    ],
)
def test_doubtful_tables_are_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_written_text_is_never_a_formula_and_names_read_back(tmp_path):
    names = ["=SUM(1,2).png", "-x.png", "@a.png", 'b "c".png']
    write_table(tmp_path / "out.csv", ("name", "label"), zip(names, ["=1+1", "-1", "+a", "b"], strict=True))
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [["./=SUM(1,2).png", "'=1+1"], ["./-x.png", "-1"], ["./@a.png", "'+a"], ['b "c".png', "b"]]
    assert all(read_labels(tmp_path / "out.csv", names))
