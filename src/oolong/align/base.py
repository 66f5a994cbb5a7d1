"""The base classes of alignment methods."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from oolong.align.fit_score import CONFIDENCE_RAMP, measure_fit
from oolong.align.mapping import VocabularyMap
from oolong.align.problem import AlignmentProblem, BlindProblem
from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.formats.text_files import require_file, text_digest


class AlignmentMethod(Options):
    """A way to find a `VocabularyMap`. Its fields are its options, and its docstring is shown by `oolong list`."""

    name: ClassVar[str]
    seeded: ClassVar[bool] = False  # whether the map itself depends on the seed, beyond its randomly initialised rows
    flops: ClassVar[float] = 0  # its typical cost, in FLOPs at the speed of a matrix product
    # The inputs that it needs: "strings" (of the new tokens), "target" text, "source" text, or "truth" (the true map).
    reads: ClassVar[frozenset[str]] = frozenset()

    @property
    def blind(self) -> bool:
        """Whether it works without the new tokens' strings and without the true map."""
        return self.reads <= {"target", "source"}

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        raise NotImplementedError

    def located(self, base: Path) -> Self:
        """Return a copy whose file options are resolved against `base`. Raise InputError if a file is missing."""
        files = {key: require_file(base / path.expanduser()) for key, path in self.files().items()}
        return self.model_copy(update=files)

    def identity(self) -> dict[str, Any]:
        """Return everything that decides its result. A file is represented by the hash of its content."""
        options = self.model_dump(mode="json", exclude_defaults=True)
        encoding = options.pop("encoding", None)  # an option of the methods that read files
        files = {key: text_digest(path, encoding) for key, path in self.files().items()}
        return {"method": self.name} | options | files

    def files(self) -> dict[str, Path]:
        return {key: value for key, value in self if isinstance(value, Path)}


class BlindMethod(AlignmentMethod):
    """A method that sees the target as opaque ids. Subclasses implement `solve`, from which `align` hides the rest."""

    reads = frozenset({"target", "source"})

    def solve(self, problem: BlindProblem) -> VocabularyMap:
        raise NotImplementedError

    def align(self, problem: AlignmentProblem) -> VocabularyMap:
        """Run `solve` on secretly permuted ids, undo the permutation, and measure how well the map fits."""
        for side, text in (("target", problem.target), ("source", problem.source)):
            if len(np.unique(text.ids)) < 2:
                raise InputError(f"{self.name} needs {side} text, but it has fewer than two distinct tokens; give more")
        secret = np.random.default_rng().permutation(problem.size)  # unseeded and never stored, so it can't leak
        permuted = problem.target.with_ids(secret[problem.target.ids])
        blind = BlindProblem(problem.model, problem.shape, permuted, problem.source, problem.hardware, problem.seed)
        mapping = self.solve(blind).reindexed(secret)
        fit = measure_fit(problem.target, problem.source, mapping.best())
        # A method's confidence in single tokens is meaningful only if the text as a whole fits.
        scale = np.interp(fit, CONFIDENCE_RAMP, (0, 1))
        return replace(mapping, confidence=(mapping.confidences() * scale).astype(np.float32), fit=fit)
