"""Finds the classwise command, and runs it apart from QGIS's own libraries."""

import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

SETTING = "CLASSWISE_COMMAND"
_OF_QGIS = ("PYTHON", "GDAL_", "OGR_", "PROJ_", "GEOTIFF_", "QT_", "QGIS_", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_")
_SECONDS_TO_STOP = 10
_HOW_TO_INSTALL = (
    "Install classwise apart from QGIS, in a terminal: in its folder, run 'uv tool install .' or 'pipx install .'. "
    "If it is still not found, give its path under Settings > Options > Processing > Providers > classwise."
)


def find_command() -> str:
    chosen = ProcessingConfig.getSetting(SETTING) or os.environ.get(SETTING)
    # A desktop's PATH often lacks the folder that uv and pipx install into.
    folders = os.pathsep.join([os.environ.get("PATH", ""), str(Path.home() / ".local/bin")])
    if found := shutil.which(chosen or "classwise", path=folders):
        return found
    problem = f"There is no command at {chosen}." if chosen else "The classwise command was not found."
    raise QgsProcessingException(f"{problem} {_HOW_TO_INSTALL}")


def run(arguments: list[str], outputs: list[str], feedback: QgsProcessingFeedback) -> bool:
    """Returns whether it ran to its end. Its error becomes the algorithm's."""
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(_OF_QGIS)}
    environment |= {"CLASSWISE_PROGRESS": "1", "PYTHONIOENCODING": "utf-8"}
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    errors: list[str] = []
    with tempfile.TemporaryFile() as printed:
        process = subprocess.Popen(
            [find_command(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=environment,
            creationflags=subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0,
        )
        reader = threading.Thread(target=lambda: [lines.put(line.rstrip()) for line in process.stderr], daemon=True)
        reader.start()
        while (reader.is_alive() or not lines.empty()) and not feedback.isCanceled():
            with suppress(queue.Empty):
                _show(lines.get(timeout=0.1), feedback, errors)
        if feedback.isCanceled():
            _stop(process, outputs)
            return False
        if process.wait():
            raise QgsProcessingException("\n".join(errors) or f"classwise ended with the status {process.returncode}")
        printed.seek(0)
        feedback.pushConsoleInfo(printed.read().decode(errors="replace"))
    return True


def _show(line: str, feedback: QgsProcessingFeedback, errors: list[str]) -> None:
    kind, _, text = line.partition(": ")
    if kind == "progress":
        percent, _, phase = text.partition(" ")
        feedback.setProgress(float(percent))
        if phase != feedback.property("phase"):
            feedback.setProperty("phase", phase)
            feedback.setProgressText(phase)
    elif kind == "warning":
        feedback.pushWarning(text)
    elif kind == "note":
        feedback.pushInfo(text)
    elif line:
        errors.append(text if kind.lower() == "error" else line)


def _stop(process: subprocess.Popen, outputs: list[str]) -> None:
    """Asked to end, classwise removes its drafts. On Windows it is given no time to."""
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    for output in map(Path, outputs):
        for draft in output.parent.glob(".*.partial"):
            if draft.name.startswith(f".{output.stem[:40]}."):
                shutil.rmtree(draft, ignore_errors=True)
