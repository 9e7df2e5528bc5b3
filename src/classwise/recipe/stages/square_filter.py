"""What smoothing and the majority filter share."""

from dataclasses import dataclass

from classwise.core import limits


def odd_size(size: object) -> int:
    if not (str(size).isdecimal() and int(str(size)) % 2 and int(str(size)) <= limits.WINDOW_SIDE):
        raise ValueError(f"an odd size from 3 to {limits.WINDOW_SIDE}, or 1 for none")
    return int(str(size))


@dataclass(frozen=True)
class SquareFilter:
    """A stage that looks at the square around each pixel."""

    size: int

    def __post_init__(self) -> None:
        odd_size(self.size)

    @property
    def halo(self) -> int:
        return self.size // 2
