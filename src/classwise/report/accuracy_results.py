"""The results of the jobs that check a model or a map."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.accuracy.areas import Estimate
from classwise.accuracy.comparison import Comparison
from classwise.accuracy.measures import Scores
from classwise.core.records import keyword_record
from classwise.report.parts.cover import cover_data, cover_table
from classwise.report.parts.estimate import estimate_data, estimate_headline, estimate_sections
from classwise.report.parts.scores import scores_data, scores_headline, scores_pictures, scores_tables
from classwise.report.parts.training import comparison_data, comparison_sections
from classwise.report.report import Report
from classwise.report.sections import COUNT, TEXT, Detail, Explorer, Heading, Headline, Remark, Section, Table

if TYPE_CHECKING:
    from classwise.raster.class_map import ClassAreas


@keyword_record
class EvaluationReport(Report):
    """Of `evaluate`."""

    title: str = "Evaluation"
    scores: Scores
    of_image: bool = False

    def _headline(self) -> Headline:
        return scores_headline(self.scores, self.of_image)

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Heading("Accuracy")
        yield from scores_pictures(self.scores)
        yield from scores_tables(self.scores, detail)

    def _data(self) -> dict[str, Any]:
        return scores_data(self.scores)


@keyword_record
class AssessmentReport(Report):
    """Of `assess`. Only points give an `estimate`; `scores` are the plain counts."""

    title: str = "Map assessment"
    cover: ClassAreas
    scores: Scores
    estimate: Estimate | None = None
    blank: int = 0  # Points without a label.
    off_map: int = 0

    def _headline(self) -> Headline:
        if self.estimate:
            return estimate_headline(self.estimate, self.scores.n)
        return scores_headline(self.scores, of_image=False)

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Explorer(cover=self.cover)
        if self.estimate:
            yield from estimate_sections(self.estimate, detail)
            yield Heading("The sample, unweighted")
            yield from (replace(table, is_folded=True) for table in scores_tables(self.scores, detail))
        else:
            yield Heading("Accuracy")
            yield from scores_tables(self.scores, detail)
            yield from scores_pictures(self.scores)
            yield cover_table(self.cover)

    def _summary(self) -> list[Section]:
        sections = self.sections()
        if self.estimate:
            sections = [own for own in sections if not (isinstance(own, Table) and own.is_folded)]
            sections.append(Remark("For the matrices and the sample's own counts, pass --verbose."))
        return sections

    def _data(self) -> dict[str, Any]:
        sample, data = scores_data(self.scores), cover_data(self.cover)
        if not self.estimate:  # Then there are only the map's own areas.
            return (
                data
                | sample
                | {"area_ha": data["mapped_ha"], "area_ha_95": None, "area_ha_low": None, "area_ha_high": None}
            )
        counts = {key: value for key, value in sample.items() if key not in ("by_class", *self.scores.overall())}
        return (
            data
            | counts
            | estimate_data(self.estimate)
            | {"sample": sample, "blank": self.blank, "off_map": self.off_map}
        )


@keyword_record
class ComparisonReport(Report):
    """Of `compare`."""

    title: str = "Comparison of methods"
    comparison: Comparison
    of_image: bool = False

    def _headline(self) -> Headline:
        best = self.comparison.trials[0]
        return scores_headline(best.scores, self.of_image, f"overall accuracy of {best.model.method}, which is best")

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield from comparison_sections(self.comparison)
        yield from scores_pictures(self.comparison.trials[0].scores)

    def _data(self) -> dict[str, Any]:
        return comparison_data(self.comparison)


@keyword_record
class SampleReport(Report):
    """Of `sample_map`. Each stratum has its pixels in the map, and its points in the sample."""

    title: str = "Sample"
    output: str
    strata: Sequence[str]
    pixels: np.ndarray
    points: np.ndarray
    codes: Sequence[str]  # By which the file knows each.

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Table.of(
            f"{self.points.sum():,} points in {self.output}",
            [("Stratum", TEXT, self.strata), ("Pixels", COUNT, self.pixels), ("Points", COUNT, self.points)],
        )

    def _data(self) -> dict[str, Any]:
        return {
            "n": self.points.sum(),
            "strata": self.strata,
            "stratum_sizes": self.pixels,
            "points": self.points,
            "stratum_codes": self.codes,
        }
