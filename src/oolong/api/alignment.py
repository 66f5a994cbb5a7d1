"""The public functions that map a new vocabulary onto a pretrained model."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.adaptation.request import Request
from oolong.align.inputs import checked_method, read_texts
from oolong.api.paths import PathLike, Paths, path_list
from oolong.api.results.adaptation import Adapted
from oolong.common.cache import cache_folder
from oolong.common.errors import InputError
from oolong.common.files import check_empty
from oolong.common.hashing import digest
from oolong.common.versions import library_versions, result_version
from oolong.data.formats.pairs.base import PairLayout
from oolong.data.formats.text_files import codec_name, format_suffix
from oolong.models.donor import Donor
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.tokenization.tokenizer import TokenizerSource
from oolong.parallel.files import FileEntry, LanguageFiles, file_entries
from oolong.training.config import Runtime
from oolong.training.hardware import choose_hardware

if TYPE_CHECKING:
    from oolong.align.id_files import Alignment

CHECKPOINT_SECONDS = 60
_ASKS_FOR_METHODS = {"methods", "source", "source_vectors"}  # options that only adapting from text alone takes


def align_ids(
    model: PathLike,
    target_ids: PathLike,
    out: PathLike | None = None,
    *,
    source: Paths = (),
    method: str = "decipher",
    tokenizer: PathLike | None = None,
    seed: int = 42,
    encoding: str | None = None,
    **options: Any,
) -> "Alignment":
    """Map the token ids of an unknown vocabulary to the ids of a model's vocabulary.

    Args:
        model: A masked or causal language model, as a hub name or a folder.
        target_ids: A file with one passage per line, written as token ids separated by spaces.
        out: A TSV file to write, with the columns target_id, source_id and confidence. It is replaced if it exists. By
            default nothing is written.
        source: One or more files of text in the model's own language. The blind methods need it, and so does wechsel
            without `source_vectors`.
        method: "decipher", "vecmap" or "frequency", which are blind (they see only the ids), or "overlap", "fvt",
            "focus" or "wechsel", which also read the tokens' strings.
        tokenizer: The tokenizer that produced the ids, as a hub name or a folder. Methods that aren't blind need it.
        seed: The seed of the method's random choices.
        encoding: The encoding of all the text files, such as "cp1250". The default is UTF-8.
        **options: The options of the chosen method.
            effort: For decipher: scales how much text the model reads. The default is 1, and 0 uses token counts alone.
            types: For vecmap: how many of the most frequent tokens to align. The default is 2000.
            restarts: For vecmap: how many times to run its search. The default is 2.
            dictionary: For wechsel, which requires it: a file with a word of the model's language and its translation
                on each line. It takes `columns`, `sheet` and the other such options of `adapt`.
            vectors: For focus and wechsel: word vectors of the new language, in word2vec's or GloVe's text format. By
                default they are computed from the text.
            source_vectors: For wechsel: word vectors of the model's language. By default they are computed from
                `source`.

    Returns:
        An `Alignment` with these attributes:
        - `pairs`: for each target id that was mapped, the model's id and a confidence from 0 to 1.
        - `expected_accuracy`: the mean confidence over all the tokens of the text.
        - `blind`: whether the method saw only the ids.
        - `fit`: for a blind method, how well the bigram statistics of the mapped text correlate with those of `source`.
          Otherwise None.
        - `warning`: a message if the fit is so low that the alignment probably failed. Otherwise None.

    Raises:
        InputError: If the method or an option is invalid, an input that the method needs is missing or unreadable, the
            model is an encoder-decoder, or `out` is a folder or one of the input files.

    Examples:
        >>> alignment = oolong.align_ids("distilbert/distilroberta-base", "ids.txt", source="english.txt", effort=0.5)
        >>> source_id, confidence = alignment.pairs[17]
    """
    aligner = checked_method(method, options, bool(source), encoding)
    if not aligner.reads or "truth" in aligner.reads:
        raise InputError(f"{method} does not infer a map from text; use it under a study's `repairs`")
    if not aligner.blind and tokenizer is None:
        raise InputError(f"{method} reads the tokens' spelling; name their tokenizer with --tokenizer")
    if out is not None:
        inputs = [Path(target_ids), *path_list(source), *aligner.files().values()]
        if Path(out).is_dir() or _is_input(Path(out), inputs, [model, tokenizer]):
            raise InputError(f"{out}: this is a folder or an input; give --map a new file")
        Path(out).parent.mkdir(parents=True, exist_ok=True)

    from oolong.align import id_files

    text = id_files.read_ids(Path(target_ids), encoding)
    source_text = read_texts(path_list(source), encoding)
    new_tokenizer = None
    if tokenizer is not None:
        location = TokenizerSource.borrow(os.fspath(tokenizer), Path.cwd(), encoding).location
        new_tokenizer = TokenizerSource(location).load()
    alignment = id_files.align_ids(_model_source(model).load(), text, aligner, source_text, new_tokenizer, seed)
    if out is not None:
        alignment.write(Path(out))
    return alignment


def adapt(
    model: PathLike,
    text: Paths = (),
    out: PathLike | None = None,
    *,
    donor: PathLike | None = None,
    parallel: FileEntry | Sequence[FileEntry] = (),
    dictionary: FileEntry | Sequence[FileEntry] | None = None,
    corrections: FileEntry | Sequence[FileEntry] = (),
    columns: Sequence[str | int] | None = None,
    sheet: str | None = None,
    languages: Sequence[str] | None = None,
    swapped: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    tokenizer: PathLike | None = None,
    vocabulary_size: int | None = None,
    source: Paths = (),
    methods: Sequence[str] = (),
    steps: int | None = None,
    minutes: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 42,
    encoding: str | None = None,
    **options: Any,
) -> Adapted:
    """Adapt a language model to a new language, and save it in a folder that transformers can load.

    With a `donor`, `parallel` files or a `dictionary`, an encoder's vocabulary is extended from all of those and any
    `text`. No other weight changes, so the model keeps its own language and its head, and does its task in the new one.

    Otherwise it learns from `text` alone. Each alignment method initialises the new embeddings, and the one with the
    fewest bits per byte on held-out text is chosen. Pretraining then continues, and is discarded if it doesn't help.

    Args:
        model: An encoder or a causal model, as a hub name or a folder. With text alone, it needs its LM head.
        text: One or more files in the new language. Each has one passage per line, or is a table with a `text` column,
            or CoNLL-U. Without a donor or translations, they need 1,000 words or more in all.
        out: A new or empty folder for the adapted model. It is required.
        donor: A multilingual model, such as "sentence-transformers/LaBSE", as a hub name or a folder. Only its input
            embeddings are read. Alone it adds all its languages; with any file, only the tokens of that language.
        parallel: One or more files of translations: a table, JSON lines, TMX or XLIFF. A file in one language is joined
            with the next file, by line or by reference. In place of a path, `{"file": path, "sheet": "Verses"}` gives
            one file its own `columns`, `sheet` or other such option.
        dictionary: One or more files with a word and its translations in each row, given in the same way. With `text`
            and any of `methods`, `source` and `source_vectors`, and no `parallel`, it is one file for wechsel.
        corrections: One or more tables from `oolong.lexicon` that a speaker has filled in, or dictionaries. Each word
            then means what they say, whatever the other evidence, and also after any later adapting. Alone, they
            correct an adapted encoder in seconds.
        columns: The two columns of those files, by name or by number from 0, with the model's language first. By
            default the two that hold text.
        sheet: The sheet of a workbook that has several.
        languages: The two languages to read from a file that names them, such as TMX, with the model's first.
        swapped: Whether the model's language comes second. By default that is judged from the words that it knows.
        header: Whether the first row names the columns. By default it does if it has usual names, such as "English".
        delimiter: The delimiter of those files. It is detected by default.
        quoting: Whether quotes enclose their cells. It is detected by default.
        tokenizer: An existing tokenizer for the new language. By default one is trained on `text`.
        vocabulary_size: The size of the trained tokenizer: 300 or more. The default is one entry per 15 words of text,
            and at least 1,000; for an encoder with translations, 40 times the square root of the number of words.
        source: One or more files of text in the model's own language, which decipher, vecmap and frequency need.
        methods: The alignment methods to try. The default is all that the given inputs allow.
        steps: The number of training steps. The default is 200 with text alone, and otherwise 60 to 800.
        minutes: Instead of `steps`, train for about this long. With translations, stop training after this time in all.
        device: "cpu", "cuda" or "mps". By default, the best that this machine has.
        precision: "fp32", "bf16" or "fp16". By default a GPU that has bf16 uses it, and so does such a CPU when
            there is a donor or translations.
        seed: The seed of the held-out split, the methods and the training.
        encoding: The encoding of all the text files, such as "cp1250". The default is UTF-8.
        **options: The methods' options. Each method receives those that it takes.
            effort: For decipher: scales how much text the model reads. The default is 1, and 0 uses token counts alone.
            types: For vecmap: how many of the most frequent tokens to align. The default is 2000.
            restarts: For vecmap: how many times to run its search. The default is 2.
            vectors: For focus and wechsel: word vectors of the new language, in word2vec's or GloVe's text format. By
                default they are computed from the text.
            source_vectors: For wechsel: word vectors of the model's language. By default they are computed from
                `source`.

    Returns:
        An `Adapted`, which prints as tables. `path` is the folder, and `record` is the content of its oolong.json. That
        includes the `inputs`, statistics of the `tokenizers`, the scores of the `unadapted` model and of each of the
        `methods`, the methods that `failed`, the result of `training`, the `chosen` one, `nearest_words` and any
        `warning`. With translations, `retrieval` has each one's accuracy on held-out pairs. `english` says how well
        an extended model has kept its own language.

    Raises:
        InputError: If `out` is not empty, the model is an encoder-decoder or has no language-model head, the text is
            too short, the donor shares too few words with the model, arguments conflict, no method takes one of the
            options, or every method fails.
        AdaptationFailed: If the result is at chance, or clearly worse than the unadapted model. Nothing is saved.

    Examples:
        >>> adapted = oolong.adapt("distilbert/distilgpt2", "french.txt", "gpt2-french", methods=["focus"], steps=100)
        >>> print(adapted)
        >>> oolong.adapt("google-bert/bert-base-cased", donor="sentence-transformers/LaBSE", out="bert-labse")
        >>> oolong.adapt("sentence-transformers/all-MiniLM-L6-v2", parallel="en-sw.tsv", out="minilm-swahili")
        >>> oolong.adapt("minilm-swahili", corrections="words.xlsx", out="minilm-swahili-2")
    """
    if out is None:
        raise InputError("give --out, a new folder for the adapted model")
    if steps is not None and minutes is not None:
        raise InputError("give --steps or --minutes, not both")
    if not 0 <= (steps or minutes or 0) < 1e9:
        raise InputError("--steps and --minutes must be zero or more")
    if vocabulary_size is not None and (tokenizer is not None or vocabulary_size < 300):
        raise InputError("--vocabulary-size must be 300 or more, and can't be combined with --tokenizer")
    folder = Path(out).absolute()
    check_empty(folder)
    options |= {"tokenizer": tokenizer or None, "source": path_list(source) or None}
    options["methods"] = [methods] if isinstance(methods, str) else methods or None
    options = {name: value for name, value in options.items() if value is not None}
    layout = {"columns": columns or None, "sheet": sheet, "languages": languages or None, "swapped": swapped}
    layout |= {"header": header, "delimiter": delimiter, "quoting": quoting}
    layout["encoding"] = codec_name(encoding) if encoding else None
    given = (file_entries(parallel), file_entries(dictionary), path_list(text))
    files = LanguageFiles.find(*given, PairLayout.parse(layout), corrections=file_entries(corrections))
    if files.texts and files.dictionaries and not files.parallel and not donor and _ASKS_FOR_METHODS & options.keys():
        options |= _wechsel_options(files)
        files = replace(files, dictionaries=())
    identity = files.identity()
    list(files.open())  # so that a file's layout is refused before torch loads

    from oolong.adaptation.pipeline import Pipeline

    source_model = _model_source(model)
    found = None if donor is None else Donor.find(os.fspath(donor), Path.cwd())
    request = Request(
        source_model, files, seed, vocabulary_size, steps, minutes, options, found, tuple(languages or ())
    )
    pipeline = Pipeline(request)
    hardware = choose_hardware(device, precision, bf16_on_cpu=all(each.tolerates_bf16 for each in pipeline.sources))
    settings = [seed, vocabulary_size, steps, minutes, hardware.precision, result_version("adapt"), library_versions()]
    key = digest(request.model.revision, identity, pipeline.inputs, settings, str(folder))
    work = cache_folder() / "adapting" / key  # where the same call finds its checkpoints
    record = pipeline.run(Runtime(hardware, work, CHECKPOINT_SECONDS), folder)
    shutil.rmtree(work, ignore_errors=True)
    return Adapted(folder, asdict(record))


def _wechsel_options(files: LanguageFiles) -> dict[str, Any]:
    file, *others = files.dictionaries
    if others:
        raise InputError("wechsel reads one dictionary; merge them, or leave out --method, --source and its vectors")
    if file.layout.encoding != files.encoding:
        raise InputError(f"{file.path}: wechsel reads all its files in one `encoding`; save them as UTF-8")
    return {"dictionary": file.path} | file.options


def _is_input(out: Path, files: Sequence[Path], sources: Sequence[PathLike | None]) -> bool:
    """Return whether `out` is one of the files, the word list of binary vectors, or a file of a model or tokenizer."""
    files = [*files, *(path.with_name("vocab.txt") for path in files if format_suffix(path) == ".bin")]
    for source in (Path(source) for source in sources if source is not None):
        # A map that an earlier call wrote into a model's folder may be replaced.
        files += [path for path in source.iterdir() if path.suffix != ".tsv"] if source.is_dir() else [source]
    return out.exists() and any(path.exists() and out.samefile(path) for path in files)


def _model_source(model: PathLike) -> ModelSource:
    source = ModelSource(locate(os.fspath(model), Path.cwd()))
    if source.info.family == "seq2seq":
        raise InputError(f"{model} is an encoder-decoder; this needs an encoder or a causal model")
    if reason := source.info.limits.get("vocabulary") or source.info.limits.get("language model"):
        raise InputError(f"{model} can't be given another vocabulary, since {reason}")
    return source
