"""Installs the plug-in's zip in a fresh profile, and drives it. `.ci/check-qgis` runs this with QGIS's own Python."""

import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop

gdal.UseExceptions()
COMMAND = os.environ["CLASSWISE_COMMAND"]


def classwise(*arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GDAL", "PROJ"))}
    return subprocess.run(
        [COMMAND, *map(str, arguments)], check=True, capture_output=True, text=True, env=environment
    ).stdout


def pixels(path):
    return gdal.Open(str(path)).ReadAsArray()


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.warnings, self.printed = [], ""

    def pushWarning(self, text):
        self.warnings.append(text)

    def pushConsoleInfo(self, text):
        self.printed += text


@pytest.fixture(scope="session")
def processing(tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")
    application = QgsApplication([], True, str(profile))
    application.initQgis()
    zipfile.ZipFile(os.environ["CLASSWISE_PLUGIN"]).extractall(profile / "python/plugins")
    utils.plugin_paths[:] = [str(profile / "python/plugins"), f"{application.pkgDataPath()}/python/plugins"]
    utils.sys.path += utils.plugin_paths
    import processing
    from processing.core.Processing import Processing

    Processing.initialize()
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("classwise_qgis") and utils.startProcessingPlugin("classwise_qgis")
    yield processing
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """With a name that a shell would choke on."""
    folder = tmp_path_factory.mktemp("data") / "l'été; $(x) & co"
    classwise("demo", folder)
    for name in ("scene.tif", "areas.gpkg"):
        (folder / f"simulated_{name}").rename(folder / name)
    classwise(
        "map",
        folder / "scene.tif",
        "--labels",
        folder / "areas.gpkg",
        "-o",
        folder / "map.tif",
        "--save-model",
        folder / "model.cw",
    )
    return folder


@pytest.fixture
def inputs(home):
    return {"IMAGE": str(home / "scene.tif"), "LABELS": str(home / "areas.gpkg"), "FIELD": "class"}


@pytest.mark.parametrize(
    ("name", "values", "arguments"),
    [
        (
            "map",
            {"IMAGE": "scene.tif", "LABELS": "areas.gpkg", "METHOD": "svm", "SMOOTH": 3},
            "scene.tif --labels areas.gpkg --method svm --smooth 3",
        ),
        (
            "map",
            {"PRODUCT": "scene.tif", "LABEL_RASTER": "map.tif", "FOLDS": "0"},
            "scene.tif --labels map.tif --folds 0",
        ),
        (
            "predict",
            {"MODEL": "model.cw", "IMAGE": "scene.tif", "MASK": "areas.gpkg", "CROP": True},
            "model.cw scene.tif --mask areas.gpkg --crop",
        ),
        (
            "predict",
            {"MODEL": "model.cw", "IMAGE": "scene.tif", "MASK": "map.tif", "MASK_VALUES": "2,3"},
            "model.cw scene.tif --mask map.tif --mask-values 2,3",
        ),
        ("clean", {"MAP": "map.tif", "MAJORITY": "5", "MIN_AREA": "1ha"}, "map.tif --majority 5 --min-area 1ha"),
        ("change", {"BEFORE": "map.tif", "AFTER": "simulated_euclidean.tif"}, "map.tif simulated_euclidean.tif"),
        ("cluster", {"IMAGE": "scene.tif", "CLUSTERS": 4}, "scene.tif -k 4"),
    ],
)
def test_maps_are_the_commands_own(processing, home, tmp_path, name, values, arguments):
    def placed(word):
        return str(home / word) if (home / str(word)).exists() else word

    found = processing.run(
        f"classwise:{name}", {key: placed(word) for key, word in values.items()} | {"OUTPUT": "TEMPORARY_OUTPUT"}
    )
    classwise(name, *map(placed, arguments.split()), "-o", tmp_path / "expected.tif")
    assert np.array_equal(pixels(found["OUTPUT"]), pixels(tmp_path / "expected.tif"))


def test_train_and_compare_give_the_commands_results(processing, home, inputs, tmp_path):
    found = processing.run("classwise:train", inputs | {"OUTPUT": str(tmp_path / "m.cw"), "REPORT": "TEMPORARY_OUTPUT"})
    assert Path(found["OUTPUT"]).read_bytes() == (home / "model.cw").read_bytes()
    assert "overall accuracy" in Path(found["REPORT"]).read_text("utf-8")
    processing.run("classwise:compare", inputs | {"METHODS": "euclidean,gaussian"}, feedback=(log := Log()))
    expected = classwise("compare", inputs["IMAGE"], "--labels", inputs["LABELS"], "--methods", "euclidean,gaussian")
    assert log.printed.splitlines()[0] == expected.splitlines()[0]


def test_suggest_gives_the_commands_points(processing, home, tmp_path):
    values = {"MODEL": str(home / "model.cw"), "IMAGE": str(home / "scene.tif")}
    found = processing.run("classwise:suggest", values | {"COUNT": 7, "OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
    classwise("suggest", *values.values(), "-n", 7, "-o", tmp_path / "p.gpkg")
    layers = (
        found if isinstance(found, QgsVectorLayer) else QgsVectorLayer(found),
        QgsVectorLayer(str(tmp_path / "p.gpkg")),
    )
    ours, theirs = ([feature.geometry().asWkt() for feature in layer.getFeatures()] for layer in layers)
    assert ours == theirs and len(ours) == 7


def test_a_map_loads_with_its_names_and_colours(processing, inputs):
    path = processing.runAndLoadResults(
        "classwise:map", inputs | {"OUTPUT": "TEMPORARY_OUTPUT", "COLORS": "marsh=#010203"}
    )["OUTPUT"]
    (layer,) = [layer for layer in QgsProject.instance().mapLayers().values() if layer.source() == path]
    classes = {own.label: own.color.name() for own in layer.renderer().classes()}
    assert len(classes) == 8 and classes["marsh"] == "#010203"


def test_a_map_is_loaded_when_the_work_runs_in_the_background_as_from_the_dialog(processing, inputs):
    context, loop = QgsProcessingContext(), QEventLoop()
    context.setProject(QgsProject.instance())
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().algorithmById("classwise:map")
    task = QgsProcessingAlgRunnerTask(algorithm, inputs | {"OUTPUT": output}, context, _log := Log())
    task.executed.connect(loop.quit)
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    (details,) = context.layersToLoadOnCompletion().values()
    assert details.postProcessor()


def test_a_sample_is_labelled_blind_from_a_list_and_assessed_unsaved(processing, home):
    path = processing.runAndLoadResults(
        "classwise:sample", {"MAP": str(home / "map.tif"), "COUNT": 80, "OUTPUT": "TEMPORARY_OUTPUT"}
    )["OUTPUT"]
    (layer,) = [layer for layer in QgsProject.instance().mapLayers().values() if layer.source().startswith(path)]
    reference = layer.fields().indexOf("reference")
    assert {"marsh": "marsh"} in layer.editorWidgetSetup(reference).config()["map"]
    assert layer.editorWidgetSetup(layer.fields().indexOf("stratum")).type() == "Hidden"
    assert [own.name for own in layer.attributeTableConfig().columns() if own.name and not own.hidden] == [
        "fid",
        "reference",
    ]
    layer.startEditing()
    for feature in layer.getFeatures():
        layer.changeAttributeValue(feature.id(), reference, "marsh")
    processing.run("classwise:assess", {"MAP": str(home / "map.tif"), "LABELS": layer}, feedback=(log := Log()))
    layer.commitChanges()
    assert log.printed.splitlines()[0] == classwise("assess", home / "map.tif", "--labels", path).splitlines()[0]


def test_selected_and_unsaved_features_of_a_scratch_layer_are_what_trains(processing, inputs):
    stored = QgsVectorLayer(inputs["LABELS"] + "|layername=simulated_areas")
    scratch = QgsVectorLayer(f"Polygon?crs={stored.crs().authid()}&field=class:string", "my areas", "memory")
    QgsProject.instance().addMapLayer(scratch)
    scratch.startEditing()
    for feature in stored.getFeatures():
        copy = QgsFeature(scratch.fields())
        copy.setGeometry(feature.geometry())
        copy["class"] = feature["class"]
        scratch.addFeature(copy)
    scratch.selectByExpression("class IN ('marsh', 'forest')")
    chosen = QgsProcessingFeatureSourceDefinition(scratch.id(), selectedFeaturesOnly=True)
    assert (
        pixels(
            processing.run("classwise:map", inputs | {"LABELS": chosen, "OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
        ).max()
        == 2
    )
    assert (
        pixels(
            processing.run("classwise:map", inputs | {"LABELS": scratch, "OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
        ).max()
        == 8
    )


def test_warnings_and_errors_are_the_commands_own(processing, inputs, monkeypatch):
    processing.run(
        "classwise:train", inputs | {"MAX_PER_CLASS": 4, "OUTPUT": "TEMPORARY_OUTPUT"}, feedback=(log := Log())
    )
    assert "covariances are shrunk" in log.warnings[0]
    with pytest.raises(QgsProcessingException, match="has no band 'swir9'"):
        processing.run("classwise:map", inputs | {"BANDS": "swir9", "OUTPUT": "TEMPORARY_OUTPUT"})
    with pytest.raises(QgsProcessingException):
        processing.run("classwise:train", inputs | {"OUTPUT": inputs["LABELS"]}, feedback=log)
    assert "would be overwritten" in log.textLog()
    monkeypatch.setenv("CLASSWISE_COMMAND", "/nowhere/classwise")
    with pytest.raises(QgsProcessingException, match="uv tool install"):
        processing.run("classwise:map", inputs | {"OUTPUT": "TEMPORARY_OUTPUT"})


def test_qgiss_libraries_stay_out_of_the_command(processing, inputs, monkeypatch):
    for name in ("PYTHONHOME", "PYTHONPATH", "PROJ_DATA", "GDAL_DRIVER_PATH"):
        monkeypatch.setenv(name, "/nowhere")
    assert pixels(processing.run("classwise:map", inputs | {"OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]).max() == 8


def test_progress_shows_and_cancel_leaves_nothing(processing, home, tmp_path):
    feedback, context = QgsProcessingFeedback(), QgsProcessingContext()
    feedback.progressChanged.connect(lambda percent: percent > 0 and feedback.cancel())
    values = {
        "MODEL": str(home / "model.cw"),
        "IMAGE": str(home / "scene.tif"),
        "RESOLUTION": "0.3",
        "OUTPUT": str(tmp_path / "m.tif"),
    }
    QgsApplication.processingRegistry().createAlgorithmById("classwise:predict").run(values, context, feedback)
    assert feedback.isCanceled() and not list(tmp_path.iterdir())


def test_everyday_options_are_in_front(processing):
    parameters = QgsApplication.processingRegistry().algorithmById("classwise:map").parameterDefinitions()
    front = [own.name() for own in parameters if not own.flags() & QgsProcessingParameterDefinition.Flag.FlagAdvanced]
    assert front[:4] == ["IMAGE", "PRODUCT", "LABELS", "FIELD"] and len(front) < 15 < 50 < len(parameters)
