"""What a job found out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from classwise.accuracy.areas import Estimate
from classwise.accuracy.audit import Audit
from classwise.accuracy.comparison import Comparison
from classwise.accuracy.measures import Scores
from classwise.methods.model import Model

if TYPE_CHECKING:
    from classwise.raster.pipeline import Cover
    from classwise.raster.scene import Scene


@dataclass(frozen=True, eq=False)
class Report:
    """Each job fills the parts that it has. `print(report)` shows what its command prints."""

    title: str
    model: Model | None = None  # One that the job trained.
    validation: Scores | None = None
    audit: Audit | None = None
    estimate: Estimate | None = None
    scores: Scores | None = None  # On data that the user set apart.
    comparison: Comparison | None = None
    cover: "Cover | None" = None
    predicted: dict[str, int] | None = None  # Rows of a table in each class.
    facts: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # Further tables by title, as columns.
    summary: dict[str, Any] = field(default_factory=dict)  # The same for JSON.
    applied: Model | None = None  # The one that made the map.
    failures: tuple[str, ...] = ()  # Scenes that a batch went on without.
    remarks: tuple[str, ...] = ()
    scene: "Scene | None" = None

    @property
    def main_scores(self) -> Scores | None:
        """Those that are furthest from the training data."""
        return self.scores or self.validation or (self.comparison.trials[0].scores if self.comparison else None)

    def __str__(self) -> str:
        from classwise.report.text import as_text

        return as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. An undefined measure is None."""
        from classwise.report.data import as_data

        return as_data(self)
