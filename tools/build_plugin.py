"""Builds the zip that QGIS installs: python -m tools.build_plugin [FOLDER]."""

import sys
import zipfile
from pathlib import Path

from classwise import __version__

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "qgis_plugin/classwise_qgis"


def build(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{PLUGIN.name}-{__version__}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in (*sorted(PLUGIN.glob("*.*")), *ROOT.glob("LICENSE*")):
            archive.write(file, f"{PLUGIN.name}/{file.name}")
    return path


if __name__ == "__main__":
    print(build(sys.argv[1] if sys.argv[1:] else ROOT / "dist"))
