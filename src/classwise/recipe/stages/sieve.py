"""The minimum mapping unit."""

import re


def area(value: object) -> str:
    """Hectares or pixels, as in 0.5ha or 20px. Square metres become hectares."""
    parts = re.fullmatch(r"(\d{1,9}(?:[.,]\d*)?|\.\d+) ?(ha|px|pixels?|m2|m²|km2|km²)", str(value).strip().lower())
    if str(value) == "0":
        return "0px"
    if not parts or re.search(r",\d{3}$", parts[1]):
        raise ValueError("an area with its unit, as in 0.5ha or 20px")
    amount, unit = float(parts[1].replace(",", ".")), parts[2]
    if unit.startswith("p"):
        return f"{amount:.0f}px"
    hectares = amount * {"h": 1, "m": 1e-4, "k": 100}[unit[0]]
    return f"{hectares:.10f}".rstrip("0").rstrip(".") + "ha"
