"""Users' text in a file that a spreadsheet may open."""

import re


def as_spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{text}" if re.match(r"'*[=+\-@\t\r]", text) and not re.fullmatch(r"[-+]?[\d.]+", text) else text


def from_spreadsheet(text: str) -> str:
    return text[1:] if re.match(r"'+[=+\-@\t\r]", text) else text
