"""Dates, gaps, timelines and composites."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import classwise as cw
from classwise.kernels.series import Dated, interpolate, median
from classwise.raster.dates import date_reader, split_date
from tests.support import SCENES, box, needs_shared, read_raster, run, write_raster, write_shapes

H_MAP = np.tile(np.repeat([1, 2], 4), (8, 1))
H = 100.0 * H_MAP + np.random.default_rng(0).normal(0, 3, (2, 8, 8))
DATES = ("2020-03-01", "2020-03-21", "2020-05-20")


@pytest.fixture
def areas(tmp_path):
    return write_shapes(tmp_path / "areas.gpkg", [box(0, 0, 40, 80), box(40, 0, 80, 80)])


def cloudy(day):
    values = H + 10 * day
    values[:, 2 * day : 2 * day + 2] = values[:, 7, 7] = np.nan
    return values


def series(folder, dates=DATES, name="h", **profile):
    return [write_raster(folder / f"{name}_{date}.tif", cloudy(day), **profile) for day, date in enumerate(dates)]


def by_numpy(values, days, wanted):
    """(dates, pixels) at other days."""
    filled = np.full((len(wanted), values.shape[1]), np.nan)
    for pixel, own in enumerate(values.T):
        if (seen := ~np.isnan(own)).any():
            filled[:, pixel] = np.interp(wanted, days[seen], own[seen])
    return filled


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("dates", [1, 2, 3, 7, 24, 33])
def test_the_kernels_equal_numpy(dates):
    random = np.random.default_rng(dates)
    values = np.where(random.random((dates, 300)) < 0.5, np.nan, random.normal(size=(dates, 300)))
    days = random.integers(1, 30, dates).cumsum().astype(float)
    wanted = np.append(days, random.uniform(-20, days[-1] + 20, 9))
    out = np.empty((len(wanted), 300))
    interpolate(values, Dated(np.arange(dates), days), out, Dated(np.arange(len(wanted)), wanted))
    np.testing.assert_allclose(out, by_numpy(values, days, wanted), rtol=1e-12)
    median(values, np.arange(dates), out[0])
    np.testing.assert_array_equal(out[0], np.nanmedian(values, axis=0))


@pytest.mark.parametrize(
    "name",
    [
        "ndvi_2020-03-14",
        "2020_03_14_ndvi",
        "ndvi20200314",
        "ndvi.2020.3.14",
        "MOD13Q1.A2020074.h12v10.061.2021250101010",
        "LC08_L2SP_008059_20200314_20200825_02_T1",
        "LE70220492020074EDC01_stack",
        "ndvi_14Mar2020",
        "ndvi March 14, 2020",
        "ndvi_14.03.2020",
        "ndvi_03-14-2020",
    ],
)
def test_dates_are_read_as_people_spell_them(name):
    assert date_reader([name])(name)[0] == datetime(2020, 3, 14)


def test_what_is_no_date_or_could_be_either_is_not_guessed():
    assert not any(split_date(name)[0] for name in ("tile_2020", "T33UXP_12345678", "dem_20201340", "b2020_1"))
    with pytest.raises(cw.DataError, match="day or the month first"):
        date_reader(["a_01-02-2020", "a_01-03-2020"])


@pytest.mark.parametrize("names", [None, ("red", "nir")])
def test_gaps_are_filled_and_only_what_was_never_seen_is_nodata(areas, out, tmp_path, names):
    files = series(tmp_path, names=names)
    report = cw.map_scene(files[::-1], areas, out, save_model=tmp_path / "m.cw")
    expected = H_MAP.copy()
    expected[7, 7] = 0
    assert (read_raster(out) == expected).all()
    assert "3 dates of 2 bands; 25% filled" in str(report)
    cw.predict(tmp_path / "m.cw", files, out)
    assert (read_raster(out) == expected).all()
    cw.convert(files, tmp_path / "t.csv", labels=areas)
    first = np.array([cloudy(day)[0].ravel() for day in range(3)])
    days = np.array([0.0, 20, 80])
    np.testing.assert_allclose(cw.read_table(tmp_path / "t.csv").X[:, :3], by_numpy(first, days, days).T[:63], 1e-6)
    assert cw.evaluate(tmp_path / "m.cw", tmp_path / "t.csv").scores.accuracy == 1
    assert cw.map_scene(files, areas, out, gaps="nodata").cover.pixels[-1] == 49


def test_a_period_and_a_composite_give_what_numpy_does(areas, tmp_path):
    files, values = series(tmp_path), np.array([cloudy(day)[0].ravel()[:63] for day in range(3)])

    def first_band(**options):
        X = cw.read_samples(files, areas, **options).X
        return X[:, : X.shape[1] // 2].T

    days = np.array([0.0, 20, 80])
    np.testing.assert_allclose(first_band(period="16d"), by_numpy(values, days, np.arange(0, 81, 16)), 1e-6)
    np.testing.assert_allclose(first_band(composite="median")[0], np.nanmedian(values, axis=0), 1e-6)
    months = np.array([np.nanmedian(values[:2], axis=0), values[2]])
    monthly = by_numpy(months, np.array([14.0, 75]), [14, 45, 75])
    np.testing.assert_allclose(first_band(period="month", composite="median"), monthly, 1e-6)


def test_a_timeline_applies_to_another_year_and_refuses_another_season(areas, out, tmp_path):
    cw.train(series(tmp_path), tmp_path / "m.cw", labels=areas, period="16d", method="euclidean")
    later = series(tmp_path, ("2023-02-25", "2023-04-02", "2023-04-20", "2023-05-27"))
    cw.predict(tmp_path / "m.cw", later, out, as_is=True)
    assert (read_raster(out).ravel()[:63] == H_MAP.ravel()[:63]).all()
    with pytest.raises(cw.DataError, match="same season"):
        cw.predict(tmp_path / "m.cw", series(tmp_path, ("2021-09-01", "2021-10-01")), out)
    with pytest.raises(cw.DataError, match="one date only"):
        cw.predict(tmp_path / "m.cw", later[0], out)


def test_a_model_of_one_date_takes_a_series_only_as_a_composite(areas, out, tmp_path):
    model, files = cw.train(write_raster(tmp_path / "h.tif", H + 10), labels=areas).model, series(tmp_path)
    with pytest.raises(cw.DataError, match="--composite median"):
        cw.predict(model, files, out)
    assert cw.predict(model, files, out, composite="median").cover.pixels.tolist() == [32, 31, 0, 1]


def test_a_model_without_a_timeline_takes_the_dates_in_the_order_given(areas, out, tmp_path):
    values = [H[0], 300 - H[1]]
    model = cw.train(write_raster(tmp_path / "stack.tif", values), labels=areas).model
    cw.predict(
        model,
        [write_raster(tmp_path / f"a_{date}.tif", own) for date, own in zip(DATES[:0:-1], values, strict=True)],
        out,
    )
    assert (read_raster(out) == H_MAP).all()


def test_dates_come_from_the_flag_the_tags_or_the_bands_names(areas, tmp_path):
    expected = cw.read_samples(series(tmp_path), areas).X
    stack = np.concatenate([cloudy(day) for day in range(3)])
    files = [write_raster(tmp_path / f"{name}.tif", cloudy(day)) for day, name in enumerate("xyz")]
    for source in (files, write_raster(tmp_path / "stack.tif", stack)):
        assert (expected == cw.read_samples(source, areas, dates=",".join(DATES)).X).all()
    names = [f"{band} {date}" for date in DATES for band in ("red", "nir")]
    assert (expected == cw.read_samples(write_raster(tmp_path / "named.tif", stack, names=names), areas).X).all()
    with pytest.raises(cw.OptionError, match="--dates lists 2 for 3 files"):
        cw.read_samples(files, areas, dates=DATES[:2])


def test_a_dated_mask_applies_to_its_date(areas, out, tmp_path):
    expected = cw.read_samples(series(tmp_path), areas).X
    files = [
        write_raster(tmp_path / f"b_{date}.tif", np.nan_to_num(cloudy(day), nan=900)) for day, date in enumerate(DATES)
    ]
    masks = [
        write_raster(tmp_path / f"cloud_{date}.tif", np.isnan(cloudy(day)[0]), "uint8")
        for day, date in enumerate(DATES)
    ]
    pattern = str(tmp_path / "cloud_*.tif")
    for mask in (pattern, masks):
        assert (expected == cw.read_samples(files, areas, mask=mask, mask_values=1).X).all()
    assert len(cw.read_samples(files[1], areas, mask=pattern, mask_values=1)) == 47
    with pytest.raises(cw.DataError, match="--mask-values 1"):
        cw.read_samples(files, areas, mask=pattern)
    assert (
        "in quotes" in run("classwise", "map", *files, "--mask", *masks, "--labels", areas, "-o", out, status=2).stderr
    )
    masks[2].unlink()
    with pytest.raises(cw.DataError, match=r"no mask for .*2020-05-20"):
        cw.read_samples(files, areas, mask=pattern, mask_values=1)


@pytest.mark.parametrize("chunks", [None, {"time": 1, "y": 3}])
def test_xarray_with_a_time_dimension_gives_what_the_files_do(areas, out, tmp_path, chunks):
    model = cw.map_scene(series(tmp_path, names=("red", "nir")), areas, out).model
    coordinates = {
        "time": pd.to_datetime(DATES) + pd.Timedelta(hours=10),
        "band": ["red", "nir"],
        "y": 4_000_075 - 10 * np.arange(8),
        "x": 500_005 + 10 * np.arange(8),
    }
    cube = xr.DataArray(np.array([cloudy(day) for day in range(3)], "f4"), coordinates, attrs={"crs": "EPSG:32633"})
    flagged = cube.to_dataset("band").fillna(900).assign(SCL=xr.where(cube[:, 0].isnull(), 9, 4).drop_vars("band"))
    for source in (cube, flagged):
        source = source.chunk(chunks) if chunks else source
        assert (cw.classify_xarray(model, source).values == read_raster(out)).all()
        assert (cw.train(source, labels=areas).model.profile == model.profile).all()


def test_a_long_series_needs_few_open_files(areas, out, tmp_path):
    for day in range(300):
        write_raster(tmp_path / f"n_{np.datetime64('2020-01-01') + np.timedelta64(day, 'D')}.tif", cloudy(day % 3)[0])
    run("sh", "-c", f"ulimit -n 128; classwise map n_*.tif --labels {areas} --composite median -o {out}", cwd=tmp_path)
    assert (read_raster(out) > 0).sum() == 63


@needs_shared
def test_slovenia_is_filled_as_numpy_would(out):
    folder = SCENES / "slovenia_s2"
    files, options = sorted(folder.glob("ndvi_*.tif")), {"mask": str(folder / "cloud_*.tif"), "mask_values": 1}
    values = np.array([read_raster(file) for file in files], float)
    values[np.array([read_raster(file) for file in sorted(folder.glob("cloud_*.tif"))]) == 1] = np.nan
    days = np.array([pd.Timestamp(file.stem[5:].replace("-", "")).value / 864e11 for file in files])
    expected = by_numpy(values[:, read_raster(folder / "lulc.tif") > 0], days, days).T
    np.testing.assert_allclose(cw.read_samples(files, folder / "lulc.tif", **options).X, expected, atol=1e-7)
    report = cw.map_scene(files, folder / "lulc.tif", out, method="forest", folds=0, **options)
    assert read_raster(out).all() and "68 dates of 1 band; 40% filled" in str(report)
