"""python -m benchmarks.accuracy: every method's held-out accuracy on the reference scenes and tables."""

import sys
import warnings

import classwise as cw
from benchmarks.inputs import BANDS, POLYGONS, SHARED, TABLES, table_files
from classwise.methods.registry import METHODS

SCENES = {
    "Landsat 5": (BANDS, POLYGONS, "class"),
    "Landsat 7": ("landsat7_chiapas/LE70220491999322EDC01_stack.gtif", "landsat7_chiapas/training_data.shp", "class"),
    "Sentinel-2": ("sentinel2_amazon/sen2.tif", "sentinel2_amazon/training_polygons.geojson", "class"),
    "EnMAP": (
        "enmap_berlin/EnMAP_BerlinUrbanGradient.bsq",
        "enmap_berlin/LandCov_BerlinUrbanGradient.shp",
        "Level_2",
    ),
    "Indian Pines": ("indian_pines/indian_pines_corrected.tif", "indian_pines/indian_pines_gt.tif", None),
}
TEXT_METHODS = ("euclidean", "naive-bayes", "spectral-angle", "knn", "svm")


def comparisons():
    """Each has a name, every method's result and, for a scene, that of --auto."""
    folder = SHARED / "data/scenes"
    for name, (image, labels, field) in SCENES.items():
        data = {"data": image if image is BANDS else folder / image, "labels": folder / labels, "field": field}
        yield name, cw.compare(**data), cw.train(**data, auto=True)
    yield "covtype", cw.compare(SHARED / "data/tables/covtype_part/covtype_part.csv.gz"), None
    for name in TABLES:
        train, test = table_files(name)
        yield name, cw.compare(train, test=test, methods=TEXT_METHODS if name in ("sector", "r8") else METHODS), None


def main():
    warnings.simplefilter("ignore", cw.ClasswiseWarning)
    print("| Data |", " | ".join(METHODS), "| `--auto` |\n|" + "---|" * (len(METHODS) + 2))
    for name, report, auto in comparisons():
        print(report, file=sys.stderr, flush=True)
        scores = {trial["method"]: f"{100 * trial['accuracy']:.1f}" for trial in report.to_dict()["methods"]}
        scores["auto"] = f"{100 * auto.validation.accuracy:.1f}" if auto else ""
        print(f"| {name} |", " | ".join(scores.get(method, "") for method in (*METHODS, "auto")), "|", flush=True)


if __name__ == "__main__":
    main()
