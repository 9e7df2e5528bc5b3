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
_SAME_WAVELENGTH, _OTHER_WAVELENGTH = 0.01, 0.1  # As shares of it.


class Input(NamedTuple):
    name: str  # Unique within its source.
    is_named: bool = True  # If not, the name only says where it stands.
    role: str | None = None
    wavelength: float | None = None  # In nanometres.

    @staticmethod
    def called(name: str) -> "Input":
        """What a name alone tells."""
        role = _ROLE_OF_SPELLING.get(re.sub(r"[\W_]+", "", name.casefold()))
        return Input(name, re.fullmatch(r"band_\d+", name) is None, role)

    def __str__(self) -> str:
        if self.role and self.role != Input.called(self.name).role:
            return f"{self.name} ({self.role})"
        return self.name

    def contradicts(self, other: "Input") -> bool:
        if self.role and other.role:
            return self.role != other.role
        if self.wavelength and other.wavelength:
            return abs(other.wavelength / self.wavelength - 1) > _OTHER_WAVELENGTH
        return False


def columns_called(names: Sequence[str]) -> list[Input]:
    """A table's author chose its names, so even band_2 says which column it is."""
    return [Input.called(name)._replace(is_named=True) for name in names]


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
        if wanted.role and len(alike := self._by_role.get(wanted.role, [])) == 1:
            return alike[0]
        namesakes = self._by_key.get(name_key(wanted.name), [])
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
