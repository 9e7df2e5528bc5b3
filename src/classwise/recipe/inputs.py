"""What a band or a column is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from classwise.core.names import name_key

# Each spectral role, and its other spellings.
ROLES = {
    "coastal": ("coastalaerosol", "ultrablue"),
    "blue": (),
    "green": (),
    "red": (),
    "rededge1": (),
    "rededge2": (),
    "rededge3": (),
    "nir": ("nearinfrared", "nearir"),
    "nir08": ("narrownir",),
    "nir09": ("watervapour", "watervapor"),
    "cirrus": (),
    "swir1": ("swir16",),
    "swir2": ("swir22",),
    "thermal": ("lwir", "lwir11"),
    "pan": ("panchromatic",),
}
_ROLE_OF_SPELLING = {spelling: role for role, others in ROLES.items() for spelling in (role, *others)}
_STAND_INS = {"nir": "nir08", "nir08": "nir"}  # Most sensors have only one of them.
_CENTRES = {"blue": 490, "green": 560, "red": 665, "rededge1": 705, "nir": 842, "swir1": 1610, "swir2": 2200}
_SAME_WAVELENGTH, _OTHER_WAVELENGTH = 0.01, 0.1  # As shares of it.


class Input(NamedTuple):
    name: str  # Unique within its source.
    is_named: bool = True  # If not, the name only says where it stands, or comes from that of its file.
    role: str | None = None
    wavelength: float | None = None  # In nanometres.
    date: str | None = None  # Of a step of a series, in ISO form. The name then ends in _DATE.
    category: int | None = None  # The stored value where this input is 1, and else it is 0. It is named BAND=CATEGORY.

    @staticmethod
    def called(name: str) -> Input:
        """What a name alone tells."""
        role = _ROLE_OF_SPELLING.get(re.sub(r"[\W_]+", "", name.casefold()))
        return Input(name, re.fullmatch(r"band_\d+", name) is None, role)

    def on(self, date: str) -> Input:
        return self._replace(name=f"{self.name}_{date}", date=date)

    def derived(self, name: str) -> Input:
        """Something else of the same date."""
        return Input(name).on(self.date) if self.date else Input(name)

    def being(self, value: int, category: str) -> Input:
        return self._replace(name=f"{self.name}={category}", category=value)

    @property
    def band(self) -> Input:
        """Whatever its date or category."""
        if self.date:
            return self._replace(name=self.name.removesuffix(f"_{self.date}"), date=None)
        if self.category is not None:
            return self._replace(name=self.name.partition("=")[0], category=None)
        return self

    def __str__(self) -> str:
        if self.role and not self.date and self.role != Input.called(self.name).role:
            return f"{self.name} ({self.role})"
        return self.name

    def contradicts(self, other: Input) -> bool:
        if self.role and other.role:
            return other.role not in (self.role, _STAND_INS.get(self.role))
        if self.wavelength and other.wavelength:
            return abs(other.wavelength / self.wavelength - 1) > _OTHER_WAVELENGTH
        return False


def columns_called(names: Sequence[str]) -> list[Input]:
    """A table's author chose its names, so even band_2 says which column it is."""
    return [Input.called(name)._replace(is_named=True) for name in names]


def nearest_to_role(inputs: Sequence[Input], role: str | None) -> int | None:
    """Of bands that have only wavelengths, the one within 3% of Sentinel-2's band of that role."""
    if role not in _CENTRES:
        return None
    gaps = {at: abs(item.wavelength / _CENTRES[role] - 1) for at, item in enumerate(inputs) if item.wavelength}
    return min((at for at in gaps if gaps[at] <= 0.03), key=gaps.__getitem__, default=None)


class Catalogue:
    """Finds an input among those of a source: by role, then by wavelength, then by name."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self._by_role: dict[str | None, list[int]] = {}
        self._by_key: dict[str, list[int]] = {}
        for at, item in enumerate(inputs):
            self._by_role.setdefault(item.role, []).append(at)
            self._by_key.setdefault(name_key(item.name), []).append(at)
        self._wavelengths = {at: item.wavelength for at, item in enumerate(inputs) if item.wavelength}

    def find(self, wanted: Input) -> int | None:
        namesakes = self._by_key.get(name_key(wanted.name), [])
        if wanted.date or wanted.category is not None:
            return namesakes[0] if namesakes else None
        if wanted.role:
            alike = self._by_role.get(wanted.role) or self._by_role.get(_STAND_INS.get(wanted.role, ""), [])
            if len(alike) == 1:
                return alike[0]
        if len(namesakes) > 1:
            namesakes = [at for at in namesakes if self.inputs[at].name == wanted.name]
        nearest = self._nearest(wanted.wavelength) if wanted.wavelength else []
        if nearest:
            return next((at for at in nearest if at in namesakes), nearest[0])
        return next((at for at in namesakes if not wanted.contradicts(self.inputs[at])), None)

    def _nearest(self, wavelength: float) -> list[int]:
        gaps = {at: abs(own / wavelength - 1) for at, own in self._wavelengths.items()}
        least = min([*gaps.values(), _SAME_WAVELENGTH])
        return [at for at, gap in gaps.items() if gap == least]
