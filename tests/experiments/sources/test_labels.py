"""Label tables as people and spreadsheets save them."""

import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.sources.labels import read_labels
from experiments.sources.names import NameIndex
from experiments.storage.tables import write_table

NAMES = ["day 1/a.tif", "day 1/caf\u00e9.tif", "day 2/a.tif", "day 2/007.png"]
TABLE = "name,label\nday 1/a.tif,live\nday 1/caf\u00e9.tif,s\u00e9ch\u00e9\nday 2/007.png,live\n"
EXPECTED = ["live", "s\u00e9ch\u00e9", "", "live"]


def read(tmp_path, content, names=NAMES):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "labels.csv", NameIndex(names, ["/data/me"]))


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


@pytest.mark.parametrize("header", ["", "name,label\n", "row,digit\n", ",0\n"])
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
    assert read_labels(tmp_path / "out.csv", NameIndex(names)) == ["=1+1", "-1", "+a", "b"]


NUMBERED = [f"{number}.png" for number in range(6)]


@pytest.mark.parametrize(
    "content",
    [
        ",photo,label\n0,4.png,a\n1,5.png,b\n",
        ",photo,kind\n3,4,a\n0,5,b\n",
        '"","photo","label"\n"1","4.png","a"\n"2","5.png","b"\n',
        '"photo"\t"label"\n"1"\t"4.png"\t"a"\n"2"\t"5.png"\t"b"\n',
        ",Unnamed: 0,photo,label\n0,0,4,a\n1,1,5,b\n",
        "0,4.png,a\n1,5.png,b\n",
        "id,label,notes\n4,a,x\n5,b,y\n",
    ],
)
def test_row_numbers_are_not_names(tmp_path, content):
    assert read(tmp_path, content, NUMBERED) == ["", "", "", "", "a", "b"]


@pytest.mark.parametrize(
    "content",
    [",photo,label\n0,x.png,a\n1,y.png,b\n", '"","x"\n"1","a"\n"2","b"\n', ",label\n0,a\n", "index,label\n0,a\n"],
)
def test_row_numbers_do_not_stand_in_for_missing_names(tmp_path, content):
    with pytest.raises(ValueError, match=r"no row|row numbers"):
        read(tmp_path, content, NUMBERED)


@pytest.mark.parametrize("above", ["", "Plate 4\n", "Bild,Klasse\n", "id,label\n"])
@pytest.mark.parametrize("row", ["img0.pgn,rare", "imgO,rare", "zzz,cat", "17,rare"])
def test_a_mistyped_first_row_is_an_error(tmp_path, above, row):
    with pytest.raises(ValueError, match=f"no image is called '{row.split(',')[0]}'"):
        read(tmp_path, f"{above}{row}\nimg1,cat\nimg2,dog\n", ["img0.png", "img1.png", "img2.png"])


@pytest.mark.parametrize("folders", [("me", "you"), ("you", "you"), ("/data/me", "/other/me")])
def test_labels_of_another_folder_are_refused(tmp_path, folders):
    with pytest.raises(ValueError, match="another folder"):
        read(tmp_path, "{}/0.png,a\n{}/1.png,b\n".format(*folders), NUMBERED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(st.lists(st.text(st.characters(categories=["Lu", "Sm"]), min_size=1, max_size=2), min_size=2, max_size=2))
def test_unicode_labels_are_never_garbled(tmp_path_factory, encoding, labels):
    labels = [unicodedata.normalize("NFC", label).replace("|", "") or "a" for label in labels]
    content = "0.png,{}\n1.png,{}\n".format(*labels).encode(encoding)
    assert read(tmp_path_factory.mktemp("labels"), content, NUMBERED[:2]) == labels


@pytest.mark.parametrize(
    ("labels", "has_mark"),
    [(["+ve", "NA", "'=x", "CD4+"], False), (["gr\u00f6\u00dfe", "5 \u00b5M", "CD4\u207a", "m\u00b2"], True)],
)
def test_our_tables_read_back_and_have_a_byte_order_mark_only_where_needed(tmp_path, labels, has_mark):
    path = tmp_path / "out.csv"
    write_table(path, ("name", "label", "margin"), [(*row, 0.5) for row in zip(NUMBERED, labels, strict=False)])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") == has_mark
    assert read_labels(path, NameIndex(NUMBERED[:4])) == labels
    write_table(path, ("name", "error", "local_error", "outlier"), [("0.png", 0.1, 0.2, True)])
    assert read_labels(path, NameIndex(NUMBERED[:1])) == ["True"]
