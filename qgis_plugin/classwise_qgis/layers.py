"""A project's layers as files that the command can read."""

from typing import Any

from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QVariant


def file_of(layer: QgsMapLayer) -> str:
    """The one that it is stored in, if any."""
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or ""


def raster_path(layer: QgsMapLayer) -> str:
    if layer.providerType() != "gdal":
        raise QgsProcessingException(f"{layer.name()} is not a file; export it as a GeoTIFF first")
    return layer.source().partition("|")[0]


def exported(source: Any, name: str, context: QgsProcessingContext) -> str:
    """The features as QGIS has them now, unsaved or selected ones too, under the ids that its attribute table shows."""
    request = QgsFeatureRequest()
    if isinstance(source, QgsProcessingFeatureSource):  # classwise repairs invalid polygons.
        features = list(source.getFeatures(request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks))
    else:
        features = list(source.getFeatures(request))
    kept = [at for at, field in enumerate(source.fields()) if field.name().lower() != "fid"]
    fields = QgsFields()
    for field in (QgsField("fid", QVariant.LongLong), *map(source.fields().at, kept)):
        fields.append(field)
    plain_name = "".join(char if char.isalnum() else "_" for char in name)[:60] or "layer"
    path, options = (
        QgsProcessingUtils.generateTempFilename(f"{plain_name}.gpkg"),
        QgsVectorFileWriter.SaveVectorOptions(),
    )
    options.driverName = "GPKG"
    writer = QgsVectorFileWriter.create(
        path, fields, source.wkbType(), source.sourceCrs(), context.transformContext(), options
    )
    last = max([0, *(feature.id() for feature in features)])
    for feature in features:
        last += feature.id() < 0  # It has not been saved yet.
        copy = QgsFeature(fields)
        copy.setGeometry(feature.geometry())
        copy.setAttributes([last if feature.id() < 0 else feature.id(), *map(feature.attribute, kept)])
        if not writer.addFeature(copy):
            raise QgsProcessingException(f"cannot copy feature {feature.id()} of {name}: {writer.errorMessage()}")
    del writer  # This closes the file.
    return path
