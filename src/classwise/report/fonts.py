"""Finds, among the computer's fonts, those that a figure's text needs."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> set[str]:
    """Returns the characters that no font has."""
    for axes in figure.axes:
        axes.get_xticklabels(), axes.get_yticklabels()  # Until they are asked for, they have no text.
    texts = figure.findobj(Text)
    usual = font_manager.findfont(font_manager.FontProperties())
    missing = _lacked_by(
        usual, {char for text in texts for char in text.get_text() if char > "~" and char.isprintable()}
    )
    families = []
    for path in sorted(font_manager.findSystemFonts(), key=_plainness) if missing else ():
        with suppress(RuntimeError, OSError):  # Matplotlib cannot use every font.
            if missing and (rest := _lacked_by(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing = rest
    for text in texts if families else ():
        text.set_fontfamily(["DejaVu Sans", *families, "sans-serif"])
    return missing


def _lacked_by(font: str, characters: set[str]) -> set[str]:
    face = font_manager.get_font(font)
    return {char for char in characters if not face.get_char_index(ord(char))}


def _plainness(path: str) -> tuple[bool, bool, str]:
    name = path.lower()
    return any(word in name for word in ("bold", "italic", "oblique", "mono", "emoji")), "sans" not in name, name
