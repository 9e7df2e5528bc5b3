"""Tables as spreadsheets and Weka write them, and options as people type them."""

import numpy as np
import pytest

import classwise as cw
from tests.support import read_raster, run, write_raster

CLEAN = [[12345.6, -1.5], [2000.25, 2.5], [1234567.5, -3.25], [15.5, 4.0]]


@pytest.mark.parametrize(
    "content",
    [
        'a,b,class\n"12,345.6",-1.5,x\n"2,000.25",2.5,y\n"1,234,567.5",-3.25,x\n15.5,4,y\n',
        "a;b;class\n12.345,6;-1,5;x\n2.000,25;2,5;y\n1.234.567,5;-3,25;x\n15,5;4;y\n",
        "a;b;class\n12\u00a0345,6;-1,5;x\n2\u00a0000,25;2,5;y\n1\u00a0234\u00a0567,5;-3,25;x\n15,5;4;y\n",
        "a,b,class\n12345.6,\u22121.5,x\n2000.25,2.5,y\n1234567.5,\u22123.25,x\n15.5,4,y\n",
        "a,b,class\nm2,dB,\n12345.6,-1.5,x\n2000.25,2.5,y\n1234567.5,-3.25,x\n15.5,4,y\n",
        "a,b,class\n12345.6,-1.5,x\n#DIV/0!,1,x\n2000.25,2.5,y\n3,#N/A,y\n1234567.5,-3.25,x\n15.5,4,y\n",
        "a,b,class,remarks\n12345.6,-1.5,x,wet after rain\n2000.25,2.5,y,\n1234567.5,-3.25,x,see photo 3\n15.5,4,y,\n",
    ],
    ids=["thousands", "points", "spaces", "minus", "units", "errors", "remarks"],
)
def test_a_spreadsheets_file_reads_as_the_clean_one(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, "utf-8")
    samples = cw.read_table(tmp_path / "t.csv")
    complete = np.isfinite(samples.X).all(axis=1)
    assert samples.X[complete].tolist() == CLEAN
    assert samples.y[complete].tolist() == list("xyxy")


def test_both_masks_apply(grid, halves, tmp_path, out):
    masks = [write_raster(tmp_path / f"{at}.tif", np.arange(16).reshape(4, 4) != at, "uint8") for at in (0, 15)]
    run("classwise", "map", grid, "--labels", halves, "-o", out, "--mask", masks[0], "--mask", masks[1])
    assert np.flatnonzero(read_raster(out) == 0).tolist() == [0, 15]


def test_a_repeated_flag_adds_up_or_is_an_error(fields, tmp_path, out):
    start = ["classwise", "train", fields[0], "--labels", fields[1], "-o", tmp_path / "m.cw"]
    run(*start, "--bands", "1", "--bands", "3,4")
    assert cw.load(tmp_path / "m.cw").n_features_in_ == 3
    assert "--method" in run(*start, "--method", "knn", "--method", "svm", status=2).stderr


def test_an_option_without_effect_is_an_error(grid, halves, tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1.5,a\n2.5,b\n")
    with pytest.raises(cw.OptionError, match="--separator"):
        cw.train(grid, labels=halves, separator=";")
    with pytest.raises(cw.OptionError, match="--band-scale"):
        cw.train(tmp_path / "t.csv", band_scale=2)


def test_one_band_may_be_named_without_a_list(halves, tmp_path):
    image = write_raster(tmp_path / "i.tif", names=["red", "nir"])
    assert cw.read_samples(image, halves, bands="red").feature_names == ("red",)


def arff(tmp_path, attributes, rows):
    (tmp_path / "t.arff").write_text(f"@relation r\n{attributes}\n@data\n{rows}\n", "utf-8")
    return cw.read_table(tmp_path / "t.arff", drop_text=True)


def test_the_attribute_called_class_is_the_label(tmp_path):
    attributes = "@attribute x numeric\n@attribute class {a,b}\n@attribute site {n,s}"
    assert arff(tmp_path, attributes, "1.5,a,s\n2.5,b,s\n3.5,a,n").y.tolist() == list("aba")


def test_quotes_escapes_tabs_and_weights(tmp_path):
    attributes = "@attribute\t'x y'\treal\n@attribute class {'it\\'s', \"a, b\", plain}"
    samples = arff(tmp_path, attributes, "1.5\t'it\\'s'\n2.5,\"a, b\", {3}\n3.5, plain\n4.5,\"it's\"")
    assert samples.y.tolist() == ["it's", "a, b", "plain", "it's"]
    assert samples.weights.tolist() == [1, 3, 1, 1]


@pytest.mark.parametrize("names", [["01", "1", "2"], ["1.1", "1.10", "1.2"], ["NA", "None", "null"]])
def test_declared_labels_stay_as_they_are(tmp_path, names):
    attributes = f"@attribute x numeric\n@attribute class {{{','.join(names)}}}"
    samples = arff(tmp_path, attributes, "\n".join(f"{at / 7},{name}" for at, name in enumerate(names * 20)))
    assert samples.y.tolist() == names * 20


def test_a_date_is_its_milliseconds_as_in_weka(tmp_path):
    attributes = '@attribute when date "yyyy-MM-dd HH:mm"\n@attribute class {a,b}'
    samples = arff(tmp_path, attributes, '"1970-01-02 00:00",a\n"1970-01-01 00:01",b\n' * 30)
    assert samples.X[:, 0].tolist() == [86_400_000, 60_000] * 30
