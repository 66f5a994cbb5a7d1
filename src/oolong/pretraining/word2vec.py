"""Train word vectors with gensim's skip-gram with negative sampling."""

from pathlib import Path

from oolong.common.errors import InputError, require_package
from oolong.common.iteration import batched
from oolong.common.progress import progress_bar
from oolong.models.wordlevel.model import WordModel
from oolong.models.wordlevel.vocabulary import word_tokenize
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line

MIN_COUNT = 2
WINDOW = 5


def train_vectors(recipe: Recipe, lines: list[Line], export: Path | None = None) -> WordModel:
    """Train vectors on the lower-cased text. Given `export`, also write them there in word2vec's text format."""
    require_package("gensim", "training word vectors")
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec
    from gensim.models.word2vec import MAX_WORDS_IN_BATCH

    passages = [part for line in lines for part in batched(word_tokenize(line[0].lower()), MAX_WORDS_IN_BATCH)]
    model = Word2Vec(
        vector_size=recipe.width,
        sg=1,
        window=WINDOW,
        min_count=MIN_COUNT,
        max_final_vocab=recipe.vocabulary_size,
        alpha=recipe.learning_rate,
        seed=recipe.seed % 2**32,
        workers=1,  # more workers would make training nondeterministic
    )
    model.build_vocab(passages)
    if not len(model.wv):
        raise InputError(f"no word occurs {MIN_COUNT} times; give more text")
    with progress_bar("training word vectors", recipe.epochs) as advance:
        progress = CallbackAny2Vec()
        progress.on_epoch_end = lambda _: advance(1)
        model.train(passages, total_examples=len(passages), epochs=int(recipe.epochs), callbacks=[progress])
    if export:
        model.wv.save_word2vec_format(str(export))
    return WordModel.of_vectors(list(model.wv.index_to_key), model.wv.vectors)
