"""The results of training and of mapping."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from classwise.accuracy.audit import Audit
from classwise.accuracy.comparison import Comparison
from classwise.accuracy.measures import Scores
from classwise.core.errors import listing
from classwise.core.records import keyword_record
from classwise.methods.model import Model
from classwise.report.parts.audit import audit_data, audit_tables, signatures_picture
from classwise.report.parts.choices import (
    choice_remark,
    context_remark,
    importance_data,
    importance_sections,
    search_data,
    search_sections,
)
from classwise.report.parts.cover import cover_data, cover_table, reading_data, reading_remark
from classwise.report.parts.scores import scores_data, scores_headline, scores_pictures, scores_tables
from classwise.report.parts.summary import class_table, worries
from classwise.report.parts.training import comparison_data, comparison_sections, model_data, model_table
from classwise.report.report import Report
from classwise.report.sections import Detail, Explorer, Heading, Headline, Remark, Section

if TYPE_CHECKING:
    from classwise.accuracy.importance import Importance
    from classwise.accuracy.search import Search
    from classwise.pipeline.observations import Observations
    from classwise.raster.class_map import ClassAreas
    from classwise.raster.scene import Scene


@keyword_record
class TrainingReport(Report):
    """Of `train`. `validation` is on held-out samples, and `scores` on those given as `verify`."""

    title: str = "Training"
    model: Model
    validation: Scores | None = None
    scores: Scores | None = None
    comparison: Comparison | None = None  # With method="auto".
    search: Search | None = None  # With auto features or smoothing.
    without_context: Scores | None = None  # The validation before any smoothing and filters.
    importance: Importance | None = None
    audit: Audit | None = None  # Of an image's areas.

    def _headline(self) -> Headline | None:
        scores = self.scores or self.validation
        return scores_headline(scores, of_image=bool(self.audit)) if scores else None

    def _summary(self) -> list[Section]:
        return self._screenful([], None) if self.audit else self.sections()

    def _screenful(self, first: list[Section], cover: ClassAreas | None) -> list[Section]:
        headline, sections = self._headline(), list(first)
        sections += [headline] if headline else []
        if self.search:
            sections.append(choice_remark(self.search))
        elif self.comparison:
            sections.append(Remark(f"Chosen by validation: --method {self.model.method}"))
        if self.without_context and self.validation:
            sections.append(context_remark(self.without_context, self.validation, self.model))
        sections += [*map(Remark, self.remarks), class_table(self.model, self.scores or self.validation, cover)]
        wrote = f"Wrote {listing(self.written)}. " if self.written else ""
        return [*sections, *worries(self.warnings, self.audit), Remark(f"{wrote}For every table, pass --verbose.")]

    def _body(self, detail: Detail) -> Iterator[Section]:
        if self.audit:
            yield Explorer(self.audit.image.scene, audit=self.audit)
        yield from self._accuracy(detail)
        yield from self._training(detail)

    def _accuracy(self, detail: Detail) -> Iterator[Section]:
        if all_scores := [scores for scores in (self.scores, self.validation) if scores]:
            yield Heading("Accuracy")
            if self.without_context and self.validation:
                yield context_remark(self.without_context, self.validation, self.model)
            for scores in all_scores:
                yield from scores_tables(scores, detail)
            yield from scores_pictures(all_scores[0])

    def _training(self, detail: Detail) -> Iterator[Section]:
        if self.importance:
            yield from importance_sections(self.importance)
        yield Heading("Training data")
        if self.audit:
            yield signatures_picture(self.audit, self._colours())
        yield model_table(self.model)
        if self.audit:
            yield from audit_tables(self.audit, detail)
        if self.comparison:
            yield from comparison_sections(self.comparison)
        if self.search:
            yield from search_sections(self.search)

    def _colours(self) -> Sequence[str] | None:
        return None

    def _data(self) -> dict[str, Any]:
        data = model_data(self.model)
        if self.comparison:
            data |= comparison_data(self.comparison)
        if self.validation:
            data["validation"] = scores_data(self.validation)
        if self.without_context:
            data["validation_without_context"] = scores_data(self.without_context)
        if self.search:
            data["search"] = search_data(self.search)
        if self.importance:
            data |= importance_data(self.importance)
        if self.audit:
            data["audit"] = audit_data(self.audit)
        if self.scores:
            data["verification"] = scores_data(self.scores)
        return data


@keyword_record
class MapReport(Report):
    """Of `classify_raster`. `cover` has the map's path, its legend, and the pixels and hectares of each class."""

    title: str = "Land-cover map"
    cover: ClassAreas
    scene: Scene
    seen: Observations
    applied: Model

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield reading_remark(self.scene, self.seen)
        yield Explorer(self.scene, self.cover, self.applied)
        yield Heading("Areas")
        yield cover_table(self.cover)

    def _data(self) -> dict[str, Any]:
        return cover_data(self.cover) | reading_data(self.scene, self.seen)


@keyword_record
class TrainedMapReport(MapReport, TrainingReport):
    """Of `map_scene`, which trains and then maps."""

    def _summary(self) -> list[Section]:
        return self._screenful([reading_remark(self.scene, self.seen)], self.cover)

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield reading_remark(self.scene, self.seen)
        yield from worries((), self.audit)
        yield Explorer(self.scene, self.cover, self.model, self.audit)
        yield from self._accuracy(detail)
        yield Heading("Areas")
        yield cover_table(self.cover)
        yield from self._training(detail)

    def _colours(self) -> Sequence[str]:
        return self.cover.legend.colours

    def _data(self) -> dict[str, Any]:
        return TrainingReport._data(self) | MapReport._data(self)
