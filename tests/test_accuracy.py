"""Published examples of accuracy and area estimation, the sample design, and the audit."""

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from scipy import ndimage

import classwise as cw
from classwise.accuracy.areas import Design, estimate
from classwise.accuracy.audit import jeffries_matusita
from classwise.accuracy.measures import Scores
from classwise.accuracy.sample_design import allocation, sample_size
from classwise.kernels.batch import REJECTED
from classwise.methods.model import Prediction
from classwise.report.accuracy_results import EvaluationReport
from classwise.samples.labels import Labels
from tests.support import EAST, NORTH, box, point, read_raster, run_json, write_raster, write_shapes


def olofsson_2014(folder):
    """A map and points with the sizes and counts of Olofsson et al. (2014), table 8."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    rows = np.array([40, 30, 640, 1290])
    mapped = write_raster(
        folder / "m.tif",
        np.repeat(np.arange(1, 5), rows * 5000).reshape(-1, 5000),
        "uint8",
        size=30,
        compress="deflate",
    )
    points = [point(30 * at + 15, 30 * (2000 - rows[:k].sum()) - 15) for k in range(4) for at in range(counts[k].sum())]
    return mapped, write_shapes(folder / "p.gpkg", points, np.repeat(np.tile(np.arange(1, 5), 4), counts.ravel()))


def test_olofsson_2014(tmp_path):
    mapped, points = olofsson_2014(tmp_path)
    result = run_json("assess", mapped, "--labels", points)
    assert np.round(result["area_ha"]).tolist() == [21_158, 11_686, 285_770, 581_386]
    assert np.round(result["area_ha_95"]).tolist() == [6158, 3756, 15_510, 16_282]
    expected = {
        "accuracy": 0.9465119,
        "accuracy_95": 1.96 * 0.0094304,
        "users_accuracy": [0.88, 0.7333333, 0.9272727, 0.9630769],
        "users_accuracy_95": 1.96 * np.array([0.0377760, 0.0514066, 0.0202782, 0.0104763]),
        "producers_accuracy": [0.7486614, 0.8471564, 0.9345089, 0.9616090],
        "producers_accuracy_95": 1.96 * np.array([0.1088316, 0.1298002, 0.0175125, 0.0093681]),
        "quantity_disagreement": 0.0044932,
        "allocation_disagreement": 0.0489949,
        "kappa": 0.8888138,
    }
    assert all(np.allclose(result[key], value, atol=2e-7) for key, value in expected.items())
    assert result["sample"]["accuracy"] == 0.9171875
    assert sample_size(np.array([0.02, 0.015, 0.32, 0.645]), np.array([0.7, 0.6, 0.9, 0.95]), 0.01) == 641


def test_olofsson_2013():
    counts, areas = np.array([97, 0, 3, 3, 279, 18, 2, 1, 97]), np.array([22_353, 1_122_543, 610_228.0])
    mapped, true = np.divmod(np.repeat(np.arange(9), counts), 3)
    result = estimate("", np.arange(3), Design(mapped, areas), mapped, true, areas, "ha")
    assert np.allclose(result.overall[:2], (0.9444168, 0.0111644), atol=1e-7)
    assert np.allclose(result.producers.value, [0.4806308, 0.9941887, 0.8969259], atol=1e-7)
    assert np.allclose(np.array(result.areas)[:2, 0], (45_112.4, 10_751.4), atol=0.05)


def test_stehman_2014(tmp_path):
    mapped, true = "AAAAAAABBB ABBBBBBBBB BBCCCCCCBB DDDDDDDDDD", "AAAAACBABC ABBBBBAABB CCCCCDDBBA DDDDDDDCCB"
    codes = [["ABCD".index(letter) + 1 for letter in text.replace(" ", "")] for text in (mapped, true)]
    strata = {
        "stratum": np.repeat(list("ABCD"), 10).tolist(),
        "stratum_size": np.repeat([40_000, 30_000, 20_000, 10_000], 10),
    }
    points = write_shapes(
        tmp_path / "p.gpkg", [point(10 * at + 5, 5) for at in range(40)], None, reference=codes[1], **strata
    )
    result = cw.assess(write_raster(tmp_path / "m.tif", [codes[0]], "uint8"), points).estimate
    assert np.allclose(result.overall[:2], (0.63, 0.0846422), atol=1e-7)
    assert np.allclose(
        result.shares[:2], [[0.35, 0.34, 0.2, 0.11], [0.0822478, 0.0758531, 0.0642798, 0.0307222]], atol=1e-7
    )
    assert np.allclose(
        result.users[:2], [[0.7419355, 0.5744681, 0.5, 0.7], [0.1645420, 0.1247822, 0.2151119, 0.1526761]], atol=1e-7
    )
    assert np.allclose(np.array(result.producers)[:2, 1], (0.7941176, 0.1165479), atol=1e-7)
    agreement = result.agreement
    assert np.allclose(
        [agreement.cells[2, 1], agreement.quantity_disagreement, agreement.allocation_disagreement, agreement.kappa],
        [0.08, 0.13, 0.24, 0.4689249],
    )


def test_measures_agree_with_scikit_learn_and_add_up_over_batches():
    from sklearn import metrics

    random = np.random.default_rng(0)
    true, shares = random.integers(0, 3, 500), random.dirichlet([1, 1, 1], 500)
    halves = [
        Scores.of("", np.arange(3), Labels.of(true[part]), Prediction(shares[part].argmax(axis=1), shares[part]))
        for part in (slice(2), slice(2, None))
    ]
    scores, predicted = halves[0] + halves[1], shares.argmax(axis=1)
    expected = metrics.precision_recall_fscore_support(true, predicted, average=None)[:3]
    assert np.allclose(
        [scores.by_class()[key] for key in ("users_accuracy", "producers_accuracy", "f_score")], expected
    )
    assert np.allclose(
        [scores.overall()[key] for key in ("kappa", "log_loss")],
        [metrics.cohen_kappa_score(true, predicted), metrics.log_loss(true, shares)],
    )


def test_undefined_is_not_zero_and_rejections_are_errors():
    scores = Scores.of("", np.arange(3), Labels.of([0, 0, 1]), Prediction(np.array([0, REJECTED, 0]), np.empty((0, 0))))
    report = EvaluationReport(scores=scores)
    assert report.to_dict()["by_class"]["users_accuracy"] == [0.5, None, None] and "undefined" in str(report)
    assert (scores.accuracy, report.to_dict()["log_loss"]) == (1 / 3, None)


@pytest.mark.parametrize("name", ["p.gpkg", "p.shp", "p.geojson", "p.csv"])
def test_a_sample_goes_out_and_comes_back(fields, tmp_path, out, name):
    image, areas, truth = fields
    cw.map_scene(image, areas, out, reject=0.02)
    drawn = cw.sample_map(out, tmp_path / name, count=900, seed=3).to_dict()
    assert (
        drawn["strata"] == ["crop", "forest", "water", "(unclassified)"]
        and sum(drawn["points"]) == 900
        and drawn["points"][3] == 50
    )
    about, _, shapes, columns = pyogrio.raw.read(
        tmp_path / name, **({"X_POSSIBLE_NAMES": "X", "Y_POSSIBLE_NAMES": "Y"} if "csv" in name else {})
    )
    x, y = ((shapely.get_coordinates(shapely.from_wkb(shapes)) - [EAST, NORTH]) // 10).astype(int).T
    assert len(set(zip(x, y, strict=True))) == 900 and not any(columns[-1])
    names = np.array(drawn["strata"])
    on_map = read_raster(out)[599 - y, x].clip(max=4) - 1
    assert np.array_equal(np.array(drawn["stratum_codes"])[on_map], columns[list(about["fields"]).index("stratum")])
    assert not set(names) & set(drawn["stratum_codes"]) and np.count_nonzero(np.diff(on_map)) > 450  # Fault 80.

    columns[-1] = np.array(
        [
            None,
            None,
            *np.where(np.arange(898) % 2, np.char.upper(names[truth[599 - y, x] - 1])[2:], truth[599 - y, x][2:]),
        ],
        object,
    )
    labelled = tmp_path / f"labelled_{name}"
    pyogrio.raw.write(
        labelled, None if "csv" in name else shapes, columns, about["fields"], geometry_type="Point", crs=about["crs"]
    )
    result = cw.assess(out, labelled).to_dict()
    assert (
        result["blank"] == 2
        and "the map's classes" in result["basis"]
        and sum(result["area_ha"]) == pytest.approx(3600)
    )
    assert abs(result["accuracy"] - np.mean(read_raster(out) == truth)) < 1.5 * result["accuracy_95"]
    assert (
        abs(np.array(result["area_ha"]) - np.bincount(truth.ravel())[1:] / 100) < 1.5 * np.array(result["area_ha_95"])
    ).all()

    cw.map_scene(image, areas, out, majority=5)
    assert "strata other than" in cw.assess(out, labelled).estimate.basis
    with pytest.raises(cw.DataError, match="would be lost"):
        cw.sample_map(out, labelled, count=100)


def test_samples_are_seeded_masked_and_sized(fields, tmp_path):
    mapped = write_raster(tmp_path / "m.tif", fields[2] * 1000 - 2000, "int32")
    mask = write_shapes(tmp_path / "mask.gpkg", [box(0, 0, 1000, 6000)], None)

    def draw(**options):
        cw.sample_map(mapped, tmp_path / "p.gpkg", standard_error=0.04, mask=mask, **options)
        return shapely.get_coordinates(shapely.from_wkb(pyogrio.raw.read(tmp_path / "p.gpkg")[2]))

    assert len(draw()) == 100 and draw()[:, 0].max() < EAST + 1000
    assert np.array_equal(draw(), draw()) and not np.array_equal(draw(), draw(seed=1))
    assert allocation(500, np.array([7, 10**3, 10**6, 3 * 10**6]), np.array([7, 10**3, 10**6, 3 * 10**6])).tolist() == [
        7,
        50,
        111,
        332,
    ]


def test_a_stratum_needs_points_and_polygons_get_no_intervals(tmp_path, halves):
    mapped = write_raster(tmp_path / "m.tif", np.tile([1, 1, 1, 2], (4, 1)), "uint8")
    with pytest.raises(cw.DataError, match="no labelled point in 2"):
        cw.assess(mapped, write_shapes(tmp_path / "a.gpkg", [point(5, 5), point(15, 5)]))
    assert (
        cw.assess(mapped, write_shapes(tmp_path / "b.gpkg", [point(5, 5), point(35, 5)])).to_dict()["accuracy_95"]
        is None
    )
    result = cw.assess(mapped, halves).to_dict()
    assert (result["accuracy"], result["area_ha_95"]) == (0.75, None)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_pixel_areas_are_true_ones(tmp_path, out, crs):
    edges = (
        np.radians([60, 0]) if crs == "EPSG:4326" else 2 * np.arctan(np.exp(np.array([6e6, 0]) / 6_378_137)) - np.pi / 2
    )
    size, longitudes = (0.1, np.radians(1)) if crs == "EPSG:4326" else (1e4, 1e5 / 6_378_137)
    image = write_raster(
        tmp_path / "i.tif", np.zeros((600, 10)), crs=crs, transform=Affine(size, 0, 0, 0, -size, 600 * size)
    )
    report = cw.classify_raster(cw.EuclideanClassifier().fit([[0], [1]], [1, 2]), image, out)
    e, s = 0.0818191908426, np.sin(edges)
    zone = 6_356_752.314245**2 / 2 * (s / (1 - (e * s) ** 2) + np.arctanh(e * s) / e)
    assert report.cover.hectares[0] == pytest.approx(longitudes * (zone[0] - zone[1]) / 1e4, rel=1e-5)


def test_the_audit_finds_each_kind_of_trouble(fields, tmp_path):
    _, _, shapes, (names,) = pyogrio.raw.read(fields[1])
    names[0] = "water"
    extra = [box(-900, 0, -800, 100), box(1, 1, 3, 3), box(350, 5750, 400, 5800)]
    areas = write_shapes(tmp_path / "a.gpkg", [*shapely.from_wkb(shapes), *extra], [*names, "crop", "crop", "crop"])
    audit = run_json("inspect", fields[0], "--labels", areas)["audit"]
    problems = {part["feature"]: part["problems"][0].split(":")[0] for part in audit["parts"] if part["problems"]}
    assert problems == {
        1: "likely mislabelled",
        2: "in conflict",
        19: "outside the image",
        20: "empty",
        21: "in conflict",
    }
    assert len(audit["separability"]) == 3 and "likely mislabelled" in str(cw.train(fields[0], labels=areas))
    distance = jeffries_matusita(np.array([[0.0], [2]]), np.array([[[1.0]], [[4]]]))[0][2]
    assert distance == pytest.approx(2 * (1 - np.sqrt(2 * 2 / 5) * np.exp(-4 / 20)))


def test_label_rasters_and_dense_points_are_held_out_by_blocks(fields, tmp_path):
    painted = write_raster(
        tmp_path / "l.tif",
        fields[2] * (ndimage.minimum_filter(fields[2], 3) == ndimage.maximum_filter(fields[2], 3)),
        "uint8",
    )
    assert "blocks" in cw.train(fields[0], labels=painted, max_per_class=3000).validation.basis
    for step, unit in ((1, "blocks"), (9, "points")):
        columns = np.arange(0, 600, step)
        points = write_shapes(
            tmp_path / f"{step}.gpkg", [point(10 * at + 5, 5995) for at in columns], fields[2][0, columns]
        )
        assert unit in cw.train(fields[0], labels=points).validation.basis
