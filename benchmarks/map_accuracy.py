"""python -m benchmarks.map_accuracy: maps by a forest and by --auto, scored on pixels that neither has seen."""

import warnings

import numpy as np
import rasterio
from sklearn.metrics import f1_score

import classwise as cw
from benchmarks.inputs import SHARED, WORK, dubai_part, sparse_labels

DUBAI = [("tile2", 5, 4), ("tile1", 5, 4), ("tile2", 1, 6), ("tile2", 6, 7), ("tile1", 3, 6), ("tile1", 9, 3)]


def cases():
    """Each has a name, an image and its labels, the image to map and its truth, and how both are read."""
    for tile, trained, scored in DUBAI:
        yield f"Dubai {tile}, part {trained} to {scored}", *sparse_labels(tile, trained), *dubai_part(tile, scored), {}
    folder = SHARED / "data/scenes/slovenia_s2"
    dates, truth = sorted(folder.glob("ndvi_*.tif")), rasterio.open(folder / "lulc.tif").read(1)
    trains = (np.indices(truth.shape) // 20).sum(axis=0) % 2 == 0
    clouds = {"mask": str(folder / "cloud_*.tif"), "mask_values": [1]}
    yield "Slovenia, 68 dates, alternate squares", dates, truth * trains, dates, truth * ~trains, clouds


def main():
    warnings.simplefilter("ignore")
    print("| Data | forest | --auto | What it chose |\n|---|---|---|---|")
    for name, image, labels, other, truth, reading in cases():
        cells = []
        for options in ({"method": "forest", "folds": 0}, {"auto": True}):
            model = cw.train(image, labels=labels, **options, **reading).model
            cw.predict(model, other, WORK / "ours.tif", **reading)
            wanted, found = truth[truth > 0], rasterio.open(WORK / "ours.tif").read(1)[truth > 0]
            mean_f = f1_score(wanted, found, labels=np.unique(wanted), average="macro")
            cells.append(f"{100 * np.mean(wanted == found):.2f}, {100 * mean_f:.2f}")
        chosen = [model.method, *model.recipe.features, model.recipe.context_words]
        print(f"| {name} | {' | '.join(cells)} | {', '.join(filter(None, chosen))} |", flush=True)


if __name__ == "__main__":
    main()
