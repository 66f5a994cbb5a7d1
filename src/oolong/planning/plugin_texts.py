"""Tells whether a plug-in still gives the text that a store holds.

A plug-in may depend on files, modules and variables that its source doesn't show. So planning runs it again on the
text, and compares the output with the stored one.
"""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.jobs.base import JobContext
from oolong.jobs.run import run_job
from oolong.jobs.shift_text import ShiftTextJob


@dataclass(frozen=True)
class PluginTexts:
    context: JobContext
    _checked: dict[str, str | None] = field(default_factory=dict)  # by key, since many runs share a shift job

    @functools.cached_property
    def _stored_settings(self) -> set[str]:
        records = self.context.store.records(having="0.parquet")
        return {_without_text(record["settings"]) for record in records}

    def with_current_text(self, job: ShiftTextJob) -> ShiftTextJob:
        """Return the job, under a new key if a plug-in now gives another text than the stored job with its key has."""
        if not job.has_plugins or _without_text(job.key_fields()) not in self._stored_settings:
            return job
        if job.key not in self._checked:
            self._checked[job.key] = self._check_text(job)
        return replace(job, text_digest=self._checked[job.key])

    def _check_text(self, job: ShiftTextJob) -> str | None:
        """Return the hash of the job's text if its key needs one, and otherwise None."""
        store = self.context.store
        for need in job.ancestors:  # a word list or trees may have been pruned
            if cause := run_job(need, self.context):
                raise InputError(f"{need.title}: {cause}")
        current = job.current_digest(store, job.data.sizes)
        stored = (store.record(job.key) or {}).get("text_digest")
        if stored is None:
            return current if store.is_done(replace(job, text_digest=current).key) else None
        return None if stored == current else current


def _without_text(settings: dict[str, Any]) -> str:
    """Hash a shift job's settings, apart from the hash of its text."""
    return digest(settings | {"text": None})
