"""One command as a Processing algorithm."""

import json
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsVectorLayer,
)

from .command import run
from .layers import exported, file_of, raster_path
from .parameters import Option, parameters_of
from .styles import MapStyle, SampleStyle

Values = dict[str, Any]


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self, command: str, form: dict[str, Any]) -> None:
        super().__init__()
        self.command, self.form = command, form

    def createInstance(self) -> "Algorithm":
        return Algorithm(self.command, self.form)

    def name(self) -> str:
        return self.command

    def displayName(self) -> str:
        return f"{self.command.capitalize()}: {self.form['summary'][0].lower()}{self.form['summary'][1:].rstrip('.')}"

    def icon(self) -> Any:
        return self.provider().icon()

    def shortHelpString(self) -> str:
        return "Each parameter's tooltip explains it. Leave one empty for its default."

    def initAlgorithm(self, _: Any = None) -> None:
        for parameter in parameters_of(self.form):
            self.addParameter(parameter)

    def prepareAlgorithm(self, values: Values, context: QgsProcessingContext, _: QgsProcessingFeedback) -> bool:
        """A project's layers may be touched only here, on the main thread."""
        self.read: list[str] = []
        self.outputs: dict[str, str] = {}
        flags = [word for option in self.form["options"] for word in self._flags(option, values, context)]
        inputs = [path for name in self.form["arguments"] for path in self._argument(name.upper(), values, context)]
        if report := self.parameterAsFileOutput(values, "REPORT", context):
            self.outputs["REPORT"] = report
            flags.append(f"--report={report}")
        for output in map(Path, self.outputs.values()):  # The command sees only copies of vector layers.
            if output.exists() and any(Path(file).is_file() and output.samefile(file) for file in self.read):
                raise QgsProcessingException(f"{output} is an input and would be overwritten; choose another name")
        self.result = QgsProcessingUtils.generateTempFilename("result.json")
        self.arguments = [self.command, *flags, f"--report={self.result}", "--", *inputs]
        # QGIS forgets these when the work runs on another thread, so they are handed back after it.
        self.to_load = context.layersToLoadOnCompletion()
        return True

    def processAlgorithm(self, _: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Values:
        if not run(self.arguments, list(self.outputs.values()), feedback):
            return {}
        for path, details in self.to_load.items():
            context.addLayerToLoadOnCompletion(path, details)
        output = self.outputs.get("OUTPUT", "")
        if context.willLoadLayerOnCompletion(output):
            details = context.layerToLoadOnCompletionDetails(output)
            if self.command == "sample":
                details.setPostProcessor(SampleStyle(json.loads(Path(self.result).read_text("utf-8"))["strata"]))
            elif Path(f"{output}.aux.xml").exists():
                details.setPostProcessor(MapStyle())
        return self.outputs

    def _argument(self, name: str, values: Values, context: QgsProcessingContext) -> list[str]:
        if name == "MODEL":
            return [self.parameterAsFile(values, name, context)]
        if name != "IMAGE":
            return [self._path(self.parameterAsRasterLayer(values, name, context), name, context)]
        paths = [self._path(layer, name, context) for layer in self.parameterAsLayerList(values, name, context)]
        paths += filter(None, [self.parameterAsFile(values, "PRODUCT", context)])
        if not paths:
            raise QgsProcessingException("choose the layers of an image, or a product")
        return paths

    def _flags(self, option: Option, values: Values, context: QgsProcessingContext) -> list[str]:
        name, flag, kind = option["name"].upper(), option["flag"], option["kind"]
        if kind == "switch":
            return [flag] if self.parameterAsBoolean(values, name, context) else []
        if name == "LABELS" and not values.get(name):
            if not values.get("LABEL_RASTER"):
                raise QgsProcessingException("choose the labelled polygons or points, or a label raster under Advanced")
            name, kind = "LABEL_RASTER", "raster"
        if name in ("MASK_VALUES", "MASK_BITS") or values.get(name) in (None, "", []):
            return []
        if kind == "layers":
            return [
                word
                for layer in self.parameterAsLayerList(values, name, context)
                for word in self._mask(layer, values, context)
            ]
        if kind == "shapes":
            source = self.parameterAsSource(values, name, context)
            if layer := self.parameterAsVectorLayer(values, name, context):
                self.read.append(file_of(layer))
            if source is None:
                raise QgsProcessingException(self.invalidSourceError(values, name))
            return [f"{flag}={exported(source, source.sourceName(), context)}"]
        if kind == "raster":
            return [f"{flag}={self._path(self.parameterAsRasterLayer(values, name, context), name, context)}"]
        if kind in ("model output", "figure output"):
            self.outputs[name] = self.parameterAsFileOutput(values, name, context)
        elif kind.endswith("output"):
            self.outputs[name] = self.parameterAsOutputLayer(values, name, context)
        text = self.outputs.get(name) or self.parameterAsString(values, name, context)
        return [] if text in ("", option["default"]) else [f"{flag}={text}"]

    def _mask(self, layer: Any, values: Values, context: QgsProcessingContext) -> list[str]:
        """The values and the bits to leave out apply to every raster."""
        words = [f"--mask={self._path(layer, 'MASK', context)}"]
        for name in () if isinstance(layer, QgsVectorLayer) else ("MASK_VALUES", "MASK_BITS"):
            if text := self.parameterAsString(values, name, context):
                words.append(f"--{name.lower().replace('_', '-')}={text}")
        return words

    def _path(self, layer: Any, name: str, context: QgsProcessingContext) -> str:
        if layer is None:
            raise QgsProcessingException(f"the layer for {name} cannot be opened")
        self.read.append(file_of(layer))
        return exported(layer, layer.name(), context) if isinstance(layer, QgsVectorLayer) else raster_path(layer)
