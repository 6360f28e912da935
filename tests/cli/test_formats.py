"""The files that `opwire run` reads and writes."""

import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from opwire import InvalidArgumentError
from opwire_service.cli.csv_files import CsvOptions, format_csv, parse_csv
from tests.support.server import command

TABLE = [[1.5, -2], [1234.25, 0.001]]


def parsed(text, **options):
    return parse_csv(text.encode(), CsvOptions(**options)).astype(np.dtype(float)).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n1234.25,0.001",
        "\ufeffx,y\r\n1.5,-2\r\n\r\n1234.25,1E-03\r\n,\r\n",
        "Results; for 2024\r\rx,y\r1.5,-2\r1234.25,.001\r",
        "sep=;\nx;y;\n1,5;\u22122;\n;;\n1.234,25;0,001;\n",
        '"x, in m","y"\n"1.5", "-2"\n"1,234.25", +0.001\n',
        '"1,5",-2\n"1\u00a0234,25","0,001"\n',
        "# x y\n  1.5e+00   -2\n1234.25 0.001  \n",
        "\tx\ty\n\t1.5\t-2\n\t1'234.25\t0.001\n",
        ",x,y\n0,1.5,-2\n1,1234.25,0.001\n",
    ],
)
def test_a_csv_file_as_people_save_it(text):
    assert parsed(text) == TABLE


@pytest.mark.parametrize(
    ("text", "options", "want"),
    [
        ("x\n1\n\n2\n", {}, [1, 2]),
        ("1,2,inf", {}, [1, 2, np.inf]),
        ("7", {}, 7),
        ("0,1\n2,3\n", {}, [[0, 1], [2, 3]]),
        ("1.234,5.678", {}, [1.234, 5.678]),
        ("1.234;5,5", {}, [1234, 5.5]),
        ("1.234;5.678", {"decimal": ","}, [1234, 5678]),
        ("x\n1,5\n2,25\n", {"decimal": ","}, [1.5, 2.25]),
        ("2020,2021\n1,2\n", {"header": True}, [1, 2]),
        ("0,1\n0.5,1.5\n", {"header": False}, [[0, 1], [0.5, 1.5]]),
    ],
)
def test_what_a_csv_file_means(text, options, want):
    assert parsed(text, **options) == want


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n", "expected rows of numbers"),
        ("1,x\n2,3\n", "line 1, column 2: expected a number, got 'x'"),
        ("N/A\n2\n", "line 1, column 1"),
        ("#DIV/0!,1\n2,3\n", "line 1, column 1"),
        ("1,2\n\n3\n", "line 3, column 2: expected a number, got nothing"),
        ("x,y\n1,\n2,\n", "line 2, column 2"),
        ("1,2\nTotal,2\n", "line 2, column 1"),
        ("1.5;2,5\n", "column 2: expected a number, got '2,5'"),
        ("5%,1_0\n", "got '5%'"),
        ("1e999\n", "got '1e999'"),
        ("1.234;5.678\n", "'1.234' can be read in two ways"),
        ('"1,234",5\n', "'1,234' can be read in two ways"),
        ("x\n1,5\n2,25\n", "may be one number or several"),
        ("1,050.5\n999.5\n", "'1,050.5' may be one number"),
        ("1 234,5\n2 345,5\n", "may be one number"),
        ("x,y\n1,5,2,5\n", "line 1 names 2 columns, but the rows have 4"),
        ('x\n1\n""\n3\n', "line 3, column 1: expected a number, got nothing"),
        ("0,1\n0.5,1.5\n", "--header or --no-header"),
        (",x\n7,1\n3,2\n", "the first column has no name"),
        ('1,"2\n', "line 1"),
    ],
)
def test_a_csv_file_in_doubt_is_refused(text, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        parsed(text)


@pytest.mark.parametrize(
    "array",
    [
        np.float64([[0.1, -0.0], [np.nan, 5e-324]]),
        np.float32([0.1, 3.4028235e38, -np.inf]),
        np.array([1.5, 0.1], ml_dtypes.bfloat16),
        np.uint64([2**64 - 1, 0]),
        np.array([True, False]),
    ],
)
def test_a_written_csv_file_reads_back_exactly(array):
    back = parse_csv(format_csv(array), CsvOptions()).astype(array.dtype)
    assert (back.shape, back.tobytes()) == (array.shape, array.tobytes())


def test_run_reads_and_writes_each_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.CSV").write_text("a;b\n1,5;2\n3;4\n")
    np.savez_compressed("y.npz", y=np.float64([10, 20]), other=0)

    def run(*words):
        done = command("run", *words)
        assert done.returncode == 0, done.stderr

    run("add", "x.CSV", "y.npz:y", "-o", "sum.safetensors")
    assert_array_equal(
        safetensors.numpy.load_file("sum.safetensors")["output_0"], [[11.5, 22], [13, 24]]
    )
    run("top_k", "sum.safetensors", "-a", "k=1", "-o", "top.npz")
    with np.load("top.npz") as top:
        assert {name: top[name].tolist() for name in top} == {
            "output_0": [[22], [24]],
            "output_1": [[1], [1]],
        }
    run("add", "top.npz:output_0", "[0.5, 1]", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text() == "22.5,23.0\n24.5,25.0\n"


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def zip_of_text():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "1")
    return file.getvalue()


BAD_FILES = {
    "two.npz": (npz(a=1, b=2), "it holds ['a', 'b']; pick one"),
    "named.npz:weigth": (npz(weight=1), "did you mean 'weight'"),
    "pickle.npz": (npz(a=np.array([{}])), "expected a whole .npz file of numbers"),
    "cut.npz": (npz(a=1)[:-9], "expected a whole .npz file"),
    "text.npz": (zip_of_text(), "'notes.txt' is another file"),
    "cut.safetensors": (b"\x40" + bytes(9), "expected a whole safetensors file"),
    "wide.csv": ("1,2".encode("utf-16"), "CSV UTF-8"),
}


@pytest.mark.parametrize("word", BAD_FILES)
def test_run_names_what_is_wrong_with_a_file(word, tmp_path):
    (content, cause), name = BAD_FILES[word], word.partition(":")[0]
    (tmp_path / name).write_bytes(content)
    done = command("run", "neg", str(tmp_path / word))
    assert (done.returncode, done.stderr.count(name)) == (1, 1)
    assert cause in done.stderr


def test_run_refuses_a_csv_file_for_three_dimensions(tmp_path):
    done = command("run", "neg", json.dumps([[[1]]]), "-o", str(tmp_path / "y.csv"))
    assert "a .csv file cannot hold float64[1, 1, 1]" in done.stderr
    assert not [*tmp_path.iterdir()]
