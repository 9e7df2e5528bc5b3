import numpy as np
import pandas as pd
import pytest

import classwise as cw
from classwise.samples import dense
from tests.support import SHARED, T_X, T_Y, blobs, needs_shared, run, run_json

X, CODES = blobs(60, 3, spread=6)
X = X.round(3)
Y = np.array(["forêt", "open water", "urban"])[CODES]
FRAME = pd.DataFrame(X, columns=["red", "near ir", "swir"]).assign(**{"class": Y})
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cw.read_table(tmp_path / name, **options)

    return read


def assert_clean(samples):
    assert np.array_equal(samples.X, X) and np.array_equal(samples.y, Y)


SAVINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs in UTF-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "bare returns": CLEAN.replace("\n", "\r"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "title rows": "Field campaign, May 2020\n\n" + CLEAN,
    "padded title": "Plots,,,\n,,,\n" + CLEAN + ",,,\n,,,\n",
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "comments": "# made by hand\n" + CLEAN + "# end\n",
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "no header": FRAME.to_csv(index=False, header=False),
    "pandas index": FRAME.to_csv(),
    "index and no header": FRAME.to_csv(header=False),
    "R row names": FRAME.to_csv(sep=" ", index_label=False, quoting=2),
    "id column": FRAME.assign(ID=np.arange(60)[::-1] * 7).to_csv(index=False),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "aligned columns": FRAME.to_csv(index=False, sep="|", quoting=2).replace("|", "   "),
    "wavelengths as header": CLEAN.replace("red,near ir,swir", "650,850,1600"),
    "label case and spaces": CLEAN.replace("urban", " URBAN ", 3),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, saving):
    assert_clean(read(SAVINGS[saving]))


def test_workbook_with_a_title_and_a_second_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"note": ["made in May"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Plots", startrow=2, startcol=1, index=False)
        book.sheets["Plots"].write(0, 0, "Campaign")
    assert_clean(cw.read_table(tmp_path / "t.xlsx"))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.arff", "t.npz", "t.libsvm.xz", "t.txt.bz2"])
def test_convert_loses_nothing(read, tmp_path, name):
    read(CLEAN, "source.csv")
    cw.convert(tmp_path / "source.csv", tmp_path / name)
    samples = cw.read_table((tmp_path / name).rename(tmp_path / "no-extension"))
    assert np.array_equal(dense(samples.X), X) and np.array_equal(samples.codes, CODES)
    if "libsvm" not in name and "txt" not in name:
        assert np.array_equal(samples.y, Y) and samples.feature_names == ("red", "near ir", "swir")


def changed(line, text):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: line - 1], text, *lines[line:]])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (changed(7, "1,x2,3,urban"), r"t.csv, line 7: 'x2' in the column 'near ir' is not a number"),
        (changed(50, "1,2,3"), r"line 50 has 3 values, but the table has 4"),
        (changed(9, "1,2,3,urban,5"), r"line 9 has 5 values"),
        (changed(9, "1,2,3,urban,5,6"), r"line 9 has 6 values"),
        (FRAME.assign(site="north").to_csv(index=False), r"in 'site', such as 'north'.*--drop-text"),
        (CLEAN.replace("swir", "red"), r"several columns called red"),
        (FRAME.assign(**{"class": X[:, 0]}).to_csv(index=False), r"column 'class', holds continuous values"),
        ("a,b,c\n" + "1,1,0.5\n2,3,0.25\n" * 5, r"several columns could hold the classes: a, b"),
        ('a,class\n"1,234",x\n"2,500",y\n', r"decimals or thousands"),
        ("red,class\n", r"no rows of data"),
        (b"\x89PNG\0\0\0\xff\xfe\x81", r"not a table"),
    ],
)
def test_a_fault_is_named(read, content, words):
    with pytest.raises(cw.DataError, match=words):
        read(content)


def test_overrides(read):
    text = "1:2:3:4\n" + FRAME.assign(site="север").to_csv(index=False, sep=":").replace("forêt", "лес")
    samples = read(text.encode("cp1251"), separator=":", encoding="cp1251", skip_rows=1, drop_text=True, drop=["swir"])
    assert np.array_equal(samples.X, X[:, :2]) and "лес" in samples.classes


def test_columns_match_by_name_and_missing_rows_stay_in_place(tmp_path):
    holed = FRAME.copy()
    holed.loc[3, "red"], holed.loc[5, "class"] = np.nan, None
    holed.to_csv(tmp_path / "train.csv", index=False, na_rep="NA")
    done = run("classwise", "train", "train.csv", "-o", "m.cw", "--method", "euclidean", cwd=tmp_path)
    assert "1 row with a missing value and 1 row without a label left out" in done.stderr
    holed[["swir", "red", "near ir"]].assign(extra="x", id=np.arange(60) + 100).rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", index=False
    )
    run("classwise", "predict", "m.cw", "new.csv", "-o", "p.csv", "--probabilities", "s.csv", cwd=tmp_path)
    predicted, shares = pd.read_csv(tmp_path / "p.csv"), pd.read_csv(tmp_path / "s.csv")
    expected = cw.load(tmp_path / "m.cw").predict(X)
    assert predicted.id.tolist() == list(range(100, 160)) and predicted.predicted.isna().tolist() == [
        row == 3 for row in range(60)
    ]
    assert (
        predicted.predicted.drop(3).tolist()
        == np.delete(expected, 3).tolist()
        == shares.drop(3).idxmax(axis=1).tolist()
    )
    assert (run_json("evaluate", "m.cw", "train.csv", cwd=tmp_path)["skipped"]) == 2
    FRAME.drop(columns="swir").to_csv(tmp_path / "narrow.csv", index=False)
    assert "lacks swir" in run("classwise", "evaluate", "m.cw", "narrow.csv", status=1, cwd=tmp_path).stderr


def test_a_formula_as_class_stays_text(read, tmp_path):
    read(CLEAN.replace("urban", "=1+1"))
    cw.convert(tmp_path / "t.csv", tmp_path / "copy.csv")
    assert (
        ",'=1+1" in (tmp_path / "copy.csv").read_text("utf-8")
        and "=1+1" in cw.read_table(tmp_path / "copy.csv").classes
    )


def test_sparse_arff(read):
    samples = read(
        "% c\n@relation r\n@attribute 'a b' real\n@attribute c numeric\n@attribute k "
        "{no,'yes sir'}\n@data\n{0 2}\n{1 3, 2 'yes sir'}\n4, 5, 'yes sir'\n",
        "t.arff",
    )
    assert (samples.X.tolist(), samples.y.tolist()) == ([[2, 0], [0, 3], [4, 5]], ["no", "yes sir", "yes sir"])


@needs_shared
@pytest.mark.parametrize(
    ("name", "field", "outcome"),
    [
        ("smile/glass.txt", None, (214, 9, 6)),
        ("smile/svmguide1.dat", None, (3089, 4, 2)),
        ("smile/breastcancer.csv", None, (569, 30, 2)),
        ("vowel_row_names/vowel.train", None, (528, 10, 11)),
        ("satimage_numeric_header/sat.tst", "37", (2000, 36, 6)),
        ("satimage_numeric_header/sat.tst", None, "--field"),
        ("sector_raw/sector.t.bz2", None, "index:value"),
        ("smile/sparse.arff", None, "in 'V2'"),
        ("smile/string.arff", None, "LCC"),
    ],
)
def test_odd_files_are_read_rightly_or_refused(name, field, outcome):
    if isinstance(outcome, str):
        with pytest.raises(cw.DataError, match=outcome):
            cw.read_table(SHARED / "data/odd" / name, field=field)
    else:
        samples = cw.read_table(SHARED / "data/odd" / name, field=field)
        assert (*samples.X.shape, len(samples.classes)) == outcome


def test_rows_that_start_like_comments_or_are_empty_keep_their_place(tmp_path):
    model = cw.EuclideanClassifier().fit([[0, 0], [9, 9]], ["None", "far"])
    (tmp_path / "t.csv").write_text("a,b\n0,0\n#N/A,1\n\n,\n# a remark\n9,9\n,\n")
    cw.predict(model, tmp_path / "t.csv", tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text("utf-8").split() == ["predicted", "None", '""', '""', "far"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("None,mild,?", ["None", "mild"]),
        ("NA,EU,", ["EU", "NA"]),
        ("NA,1,2", [1, 2]),
        ("True,False,NA", ["False", "True"]),
    ],
)
def test_words_for_nothing_are_classes_only_among_their_like(read, labels, classes):
    samples = read("x,flag,class\n" + "".join(f"0.5,TRUE,{label}\n" for label in labels.split(",") * 3))
    assert samples.classes.tolist() == classes and samples.X[0].tolist() == [0.5, 1]


def test_numbered_names_match_in_any_case_and_a_label_is_never_a_feature(read):
    model = cw.EuclideanClassifier().fit(pd.DataFrame(X, columns=["V1", "V2", "V3"]), CODES)
    assert read("v3,v1,v2\n3,1,2.5\n", model=model).X.tolist() == [[1, 2.5, 3]]
    with pytest.raises(cw.DataError, match="takes 3 features"):
        read("a,b,class\n1,2,0\n3,4,1\n", model=model)


def test_arff_with_apostrophes_and_comments(read, tmp_path):
    read(CLEAN.replace("urban", "farmer's 5% field"))
    cw.convert(tmp_path / "t.csv", tmp_path / "t.arff")
    commented = (tmp_path / "t.arff").read_text("utf-8").replace('"\n', '" % seen\n')
    assert read(commented, "c.arff").classes.tolist() == ["farmer's 5% field", "forêt", "open water"]


def test_a_first_row_of_dashes_is_not_skipped_as_units(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n-,-\n1,1\n11,11\n2,2\n")
    with pytest.raises(cw.DataError, match="line 2: '-'"):
        cw.predict(cw.EuclideanClassifier().fit(T_X, T_Y), tmp_path / "t.csv", tmp_path / "o.csv")


def test_of_two_ids_the_one_that_tells_rows_apart_is_kept(tmp_path):
    (tmp_path / "t.csv").write_text("plot_id,sample_id,a,class\n1,7,0.5,x\n1,8,0.7,x\n2,9,3.5,y\n2,5,3.1,y\n")
    assert cw.read_table(tmp_path / "t.csv").ids.tolist() == [7, 8, 9, 5]
