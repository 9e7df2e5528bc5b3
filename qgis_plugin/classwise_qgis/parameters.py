"""From the description of a command to the parameters of its dialog."""

from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
)

Option = dict[str, Any]  # As forms.json has it.

_FIRST = ("labels", "field", "method", "auto")
_MODELS = "classwise models (*.cw)"
_FILTERS = {"model output": _MODELS, "figure output": "PNG (*.png);;PDF (*.pdf);;SVG (*.svg)"}
_OUTPUT_TITLES = {"map output": "Map", "points output": "Points", "model output": "Model"}
_TITLES = {
    "image": "Image: bands, tiles or dates",
    "labels": "Labelled polygons or points",
    "field": "Field of classes",
    "auto": "Choose the method and more for me",
    "mask": "Masks: areas to keep, or clouds",
    "merge": "Merge or rename, as in crops=maize+wheat",
    "min_area": "Minimum area, as in 0.5ha",
    "majority": "Size of the majority filter, as in 3",
    "save_model": "Model",
}


def parameters_of(form: dict[str, Any]) -> list[QgsProcessingParameterDefinition]:
    parameters = [parameter for name in form["arguments"] for parameter in _of_argument(name)]
    for option in sorted(form["options"], key=lambda option: option["name"] not in _FIRST):
        parameter = _of_option(option)
        parameter.setHelp(option["help"])
        parameters.append(parameter if option["everyday"] else _advanced(parameter))
        if option["name"] == "labels":
            parameters.append(
                _advanced(QgsProcessingParameterRasterLayer("LABEL_RASTER", "Or a label raster", optional=True))
            )
    return [
        *parameters,
        QgsProcessingParameterFileDestination("REPORT", "Report", "HTML files (*.html)", optional=True),
    ]


def _title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def _advanced(parameter: QgsProcessingParameterDefinition) -> QgsProcessingParameterDefinition:
    parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def _of_argument(name: str) -> list[QgsProcessingParameterDefinition]:
    if name == "model":
        return [QgsProcessingParameterFile("MODEL", "Model", fileFilter=_MODELS)]
    if name != "image":
        return [QgsProcessingParameterRasterLayer(name.upper(), _title(name))]
    product = "Or a product's archive or metadata"
    return [
        QgsProcessingParameterMultipleLayers("IMAGE", _title(name), QgsProcessing.SourceType.TypeRaster, optional=True),
        QgsProcessingParameterFile("PRODUCT", product, optional=True),
    ]


def _of_option(option: Option) -> QgsProcessingParameterDefinition:
    name, title, kind = option["name"].upper(), _title(option["name"]), option["kind"]
    if kind.endswith("output"):
        title = _OUTPUT_TITLES[kind] if name == "OUTPUT" else title
        wanted = {"optional": not option["required"], "createByDefault": option["required"]}
        if kind in _FILTERS:
            return QgsProcessingParameterFileDestination(name, title, _FILTERS[kind], **wanted)
        if kind == "points output":
            return QgsProcessingParameterVectorDestination(
                name, title, QgsProcessing.SourceType.TypeVectorPoint, **wanted
            )
        return QgsProcessingParameterRasterDestination(name, title, **wanted)
    if kind == "switch":
        return QgsProcessingParameterBoolean(name, title, False)
    if kind == "choice":
        return QgsProcessingParameterEnum(name, title, option["choices"], optional=True, usesStaticStrings=True)
    if kind == "field":
        return QgsProcessingParameterField(name, title, parentLayerParameterName="LABELS", optional=True)
    if kind == "shapes":
        return QgsProcessingParameterFeatureSource(
            name, title, [QgsProcessing.SourceType.TypeVectorAnyGeometry], optional=True
        )
    if kind == "raster":
        return QgsProcessingParameterRasterLayer(name, title, optional=True)
    if kind == "layers":
        return QgsProcessingParameterMultipleLayers(name, title, QgsProcessing.SourceType.TypeMapLayer, optional=True)
    return QgsProcessingParameterString(name, title, option["default"], optional=True)
