"""Lets runs that differ only in their evaluation text share one fine-tuning job."""

import contextlib
from collections import defaultdict
from dataclasses import replace

from oolong.common.errors import Unreachable
from oolong.jobs.export import OtherText
from oolong.jobs.finetune import FinetuneJob
from oolong.jobs.shift_text import ShiftTextJob
from oolong.jobs.text import TextJob
from oolong.planning.diagnosis import Diagnoses
from oolong.planning.grid import GridPoint
from oolong.planning.preparation import Preparation
from oolong.planning.resources import Resources
from oolong.store.records import TextLabels


class OtherTexts:
    """Adds to a job the evaluation text of every condition that trains the same model, and any diagnosis."""

    def __init__(self, resources: Resources, preparation: Preparation) -> None:
        self.resources = resources
        self.preparation = preparation
        self.diagnoses = Diagnoses(resources)
        self.one_sided: dict[tuple[str, str], list[str]] = defaultdict(list)  # by training side and repair
        for label, repair in resources.condition_repair_pairs:
            if (condition := resources.conditions[label].value) and condition.evaluation:
                self.one_sided[condition.training_key, repair].append(label)

    def add_to(self, job: FinetuneJob, point: GridPoint) -> tuple[FinetuneJob, TextLabels]:
        """Return the shared job, and the labels that tell this run's scores from the others in its record."""
        treatment = point.treatment
        labels = TextLabels()
        condition = self.resources.conditions[treatment.condition].get()
        shifted = dict[str, ShiftTextJob]()
        if condition.evaluation:
            labels["text"] = self._evaluation_text(job, point, treatment.condition).key
        for label in self.one_sided[condition.training_key, treatment.repair]:
            with contextlib.suppress(Unreachable):  # a corpus that one condition lacks must not block the others
                shifted[label] = self._evaluation_text(job, point, label)
        texts: dict[str, TextJob] = {text.key: text for text in shifted.values()}
        if not condition.condition.shifts and self.resources.study.diagnose:
            diagnosed = self.diagnoses.jobs(point.task.name, point.settings.max_eval, job.tokens.text.limit)
            texts |= {text.key: text for each in diagnosed.values() for text in (each.text, each.floor)}
            if diagnosed and treatment.condition == self.resources.design.control:
                labels["diagnosis"] = {language: each.labels() for language, each in diagnosed.items()}
        if not texts:
            return job, labels
        labels["training"] = job.key
        if job.export:
            entries = self.resources.design.entries
            saved = {t.key: OtherText(condition=entries[c], text_shifts=t.identities) for c, t in shifted.items()}
            job = replace(job, export=job.export.model_copy(update={"other_texts": saved}))
        tokens = replace(job.tokens, other_texts=tuple(texts[key] for key in sorted(texts)))
        return replace(job, tokens=tokens), labels

    def _evaluation_text(self, job: FinetuneJob, point: GridPoint, condition: str) -> ShiftTextJob:
        treatment = point.treatment._replace(condition=condition)
        full = self.resources.tasks[point.task.name].get()
        return self.preparation.evaluation_text(treatment, full, job.tokens.text.data, job.tokens.text.limit)
