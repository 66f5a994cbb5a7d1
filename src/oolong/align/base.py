"""What an alignment method is."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from oolong.align.fit_score import DOUBTFUL, measure_fit
from oolong.align.mapping import VocabularyMap
from oolong.align.passages import Passages
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.common.cache import file_digest
from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.text import require_file


class AlignmentMethod(Options):
    """A method is its options. The first line of its docstring is its line in `oolong list`."""

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when results change
    seeded: ClassVar[bool] = False  # whether the map, and not only its drawn rows, depends on the seed
    operations: ClassVar[float] = 0  # its usual cost, as that many floating-point operations of a matrix product

    @property
    def reads(self) -> set[str]:
        """Which of `strings` (of the new tokens), `target` (text), `source` (text) and `truth` it needs."""
        return set()

    @property
    def blind(self) -> bool:
        return self.reads <= {"target", "source"}

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        raise NotImplementedError

    def located(self, base: Path) -> Self:
        """This method with its files found."""
        return self.model_copy(
            update={key: require_file(base / path.expanduser()) for key, path in self._files().items()}
        )

    def identity(self) -> dict[str, Any]:
        """All that decides its result, with files given by their content."""
        options = self.model_dump(mode="json", exclude_defaults=True)
        files = {key: file_digest(path) for key, path in self._files().items()}
        return {"method": self.name, "version": self.version} | options | files

    def _files(self) -> dict[str, Path]:
        return {key: value for key, value in self if isinstance(value, Path)}


class BlindMethod(AlignmentMethod):
    """Sees the target as opaque ids. `align` hides all else, so `solve` can't leak."""

    @property
    def reads(self) -> set[str]:
        return {"target", "source"}

    def solve(self, cipher: BlindProblem) -> VocabularyMap:
        raise NotImplementedError

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        for side, text in (("target", problem.target), ("source", problem.source)):
            if len(np.unique(text.ids)) < 2:
                raise InputError(f"{self.name} needs {side} text, and this has fewer than two distinct tokens")
        secret = np.random.default_rng().permutation(problem.size)  # from the system's entropy, and never kept
        hidden = Passages(secret[problem.target.ids], problem.target.offsets)
        cipher = BlindProblem(problem.model, problem.shape, hidden, problem.source, problem.hardware, problem.seed)
        found = self.solve(cipher).rows(secret)
        fit = measure_fit(problem.target, problem.source, found.best())
        # Whatever a method believes of single tokens, it holds only if the whole text came out right.
        trust = np.interp(fit, DOUBTFUL, (0, 1))
        return replace(found, confidence=(found.certainty() * trust).astype(np.float32), fit=fit)
