"""How results look once QGIS has loaded them."""

from typing import Any, ClassVar
from xml.etree import ElementTree

from qgis.core import QgsEditorWidgetSetup, QgsPalettedRasterRenderer, QgsProcessingLayerPostProcessorInterface
from qgis.PyQt.QtGui import QColor


class _Style(QgsProcessingLayerPostProcessorInterface):
    alive: ClassVar[list[Any]] = []  # QGIS keeps no reference of Python's.

    def __init__(self) -> None:
        super().__init__()
        self.alive.append(self)


class MapStyle(_Style):
    """Only the map's own classes, where QGIS would list its whole palette."""

    def postProcessLayer(self, layer: Any, *_: Any) -> None:
        rows = [[cell.text or "" for cell in row] for row in ElementTree.parse(f"{layer.source()}.aux.xml").iter("Row")]
        classes = [
            QgsPalettedRasterRenderer.Class(int(value), QColor(*map(int, rgb)), name) for value, name, *rgb in rows
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
        layer.triggerRepaint()


class SampleStyle(_Style):
    """A list of classes to choose each point's from, and nothing that tells what the map says."""

    def __init__(self, classes: list[str]) -> None:
        super().__init__()
        self.classes = classes

    def postProcessLayer(self, layer: Any, *_: Any) -> None:
        choices = [{name: name} for name in self.classes if name != "(unclassified)"]
        table = layer.attributeTableConfig()
        columns = table.columns()
        for column in columns:
            column.hidden = column.hidden or column.name.startswith("stratum")
        table.setColumns(columns)
        layer.setAttributeTableConfig(table)
        for at, name in enumerate(layer.fields().names()):
            if name == "reference":
                layer.setEditorWidgetSetup(at, QgsEditorWidgetSetup("ValueMap", {"map": choices}))
            elif name.startswith("stratum"):
                layer.setEditorWidgetSetup(at, QgsEditorWidgetSetup("Hidden", {}))
        layer.setDisplayExpression("$id")
