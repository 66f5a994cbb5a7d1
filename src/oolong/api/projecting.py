"""The public function that makes a tagged training set from translations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from oolong.api.evaluating import open_model
from oolong.api.paths import PathLike
from oolong.api.results.projection import Projection
from oolong.common.errors import InputError
from oolong.common.files import write_text
from oolong.common.iteration import batched
from oolong.data.formats.pairs.base import PairLayout
from oolong.parallel.corpus import MIN_PAIRS, BilingualCorpus
from oolong.parallel.files import FileEntry, LanguageFiles, file_entries
from oolong.parallel.sides import swapped_by_vocabulary, whole_token_test
from oolong.store.folder import MANIFEST
from oolong.tasks.kinds.tagging import Tagging
from oolong.tasks.tags import Tags, are_entities
from oolong.training.hardware import Hardware, choose_hardware

if TYPE_CHECKING:
    from oolong.inference.trained_model import TrainedModel

BATCH_SENTENCES = 2000


def project(
    model: PathLike,
    parallel: FileEntry | Sequence[FileEntry],
    out: PathLike,
    *,
    dictionary: FileEntry | Sequence[FileEntry] | None = None,
    where: Mapping[str, object] | None = None,
    device: str = "auto",
) -> Projection:
    """Tag one side of some translations with a tagger, and write the other side with the tags of its linked words.

    The file is a training set for a language that has no labels. It suits tags of single words, such as parts of
    speech.

    Args:
        model: A tagger for the first side: a name on the hub, a folder, or a store that has kept models.
        parallel: One or more files of translated sentences, as for `adapt`. A mapping gives a file's options, as in
            `{"file": "pairs.xlsx", "columns": ["en", "sw"]}`.
        out: A new .conll file, for a word and its tag on each line.
        dictionary: One or more dictionaries, which help to link the words.
        where: For a store: values of columns of results.csv that select one run, as in `{"seed": 42}`.
        device: "cpu", "cuda" or "mps". The default is the best that this machine has.

    Returns:
        A `Projection`, which prints as a summary. It has the file's `path`, and counts its `sentences` and `words`.

    Raises:
        InputError: If the model is no tagger or tags entities, there are under 100 usable pairs, or `out` exists.

    Examples:
        >>> print(oolong.project("runs/english", "en-swa.tsv", "swa.conll", dictionary="words.tsv"))
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".conll":
        raise InputError(f"{path}: the tags are written as CoNLL columns; give --out the ending .conll")
    if path.exists():  # a speaker may have corrected it
        raise InputError(f"{path} exists already; move it, or choose another --out")
    if where and not (Path(model).expanduser() / MANIFEST).is_file():
        raise InputError(f"{model} is not a store, so --where has nothing to pick from")
    files = LanguageFiles.find(file_entries(parallel), file_entries(dictionary), (), PairLayout())
    hardware = choose_hardware(device)
    tagger = open_model(os.fspath(model), where or {}, None)
    if tagger.kind != Tagging.name:
        raise InputError(f"{model} is no tagger; train one in a study with `finetune: {{keep_models: true}}`")
    if are_entities(tagger.own_format.labels):
        raise InputError(f"{model} tags entities, which word links would tear apart; use `oolong adapt` on it instead")
    swapped = swapped_by_vocabulary(files, whole_token_test(tagger.tokenizer()))
    corpus = BilingualCorpus()
    corpus.add_translations(replace(files, swapped=swapped), seed=0)
    if len(corpus.pairs) < MIN_PAIRS:
        problem = f"there are {len(corpus.pairs)} usable pairs; give {MIN_PAIRS} or more."
        raise InputError(" ".join([problem, *corpus.notes]))

    from oolong.inference.tag_projection import project_tags

    sentences, linked = project_tags(corpus, lambda originals: _tag(tagger, originals, hardware))
    blocks = ("".join(f"{word}\t{tag}\n" for word, tag in zip(*each, strict=True)) for each in sentences)
    write_text(path, "\n".join(blocks))
    return Projection(path, len(sentences), sum(len(each.words) for each in sentences), linked, corpus.notes)


def _tag(tagger: "TrainedModel", sentences: Sequence[list[str]], hardware: Hardware) -> list[Tags]:
    examples = (Tagging().unlabelled_example(row, [words], None) for row, words in enumerate(sentences))
    batches = tagger.run(batched(examples, BATCH_SENTENCES), tagger.own_format, False, hardware)
    return [row["prediction"] for _, rows in batches for row in rows]
