"""The results of the jobs that write tables, or describe files."""

from collections.abc import Iterator
from dataclasses import field
from typing import TYPE_CHECKING, Any

from classwise.accuracy.audit import Audit
from classwise.core.errors import counted
from classwise.core.records import keyword_record
from classwise.report.parts.audit import audit_data, audit_tables, signatures_picture
from classwise.report.report import Report
from classwise.report.sections import COUNT, TEXT, Detail, Explorer, Heading, Remark, Section, Table

if TYPE_CHECKING:
    pass


@keyword_record
class PredictionReport(Report):
    """Of `predict` on tables. `predicted` counts the rows of each class."""

    title: str = "Prediction"
    predicted: dict[str, int]

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Table.of("Predicted", [("Class", TEXT, self.predicted), ("Rows", COUNT, self.predicted.values())])

    def _data(self) -> dict[str, Any]:
        return {"predicted": self.predicted}


@keyword_record
class BatchReport(Report):
    """Of `classify_each`. `outcomes` says what became of each scene."""

    title: str = "Scenes"
    folder: str
    outcomes: dict[str, str]
    failures: tuple[str, ...]

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Table.of(
            f"Maps in {self.folder}", [("Scene", TEXT, self.outcomes), ("Outcome", TEXT, self.outcomes.values())]
        )

    def _data(self) -> dict[str, Any]:
        return {"scenes": self.outcomes}


@keyword_record
class ConversionReport(Report):
    """Of `convert`."""

    title: str = "Conversion"
    output: str
    rows: int
    n_features: int

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Remark(f"Wrote {counted(self.rows, 'row')} of {counted(self.n_features, 'feature')} to {self.output}.")

    def _data(self) -> dict[str, Any]:
        return {"rows": self.rows, "n_features": self.n_features}


@keyword_record
class FactsReport(Report):
    """Of `inspect`: a few tables, and the same facts as data."""

    tables: tuple[Table, ...] = ()
    summary: dict[str, Any] = field(default_factory=dict)

    def _body(self, detail: Detail) -> Iterator[Section]:
        return iter(self.tables)

    def _data(self) -> dict[str, Any]:
        return self.summary


@keyword_record
class AuditReport(FactsReport):
    """Of `inspect` with labels."""

    title: str = "Audit of training areas"
    audit: Audit

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Explorer(self.audit.image.scene, audit=self.audit)
        yield from self.tables
        yield Heading("Training data")
        yield signatures_picture(self.audit, None)
        yield from audit_tables(self.audit, Detail.PAGE if detail is Detail.BRIEF else detail)

    def _data(self) -> dict[str, Any]:
        return self.summary | {"audit": audit_data(self.audit)}
