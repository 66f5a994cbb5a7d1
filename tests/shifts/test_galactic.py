"""Galactic Dependencies: the distribution over orders, the samplers, and their effect on real trees."""

import itertools
import json
import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from trees import order_task, to_conllu

import oolong
from oolong.data.formats.treebank import read_treebank
from oolong.data.text.words import tree_word
from oolong.shifts.base import SearchPaths, ShiftContext
from oolong.shifts.condition import Condition, Rewriter
from oolong.shifts.galactic import fit
from oolong.shifts.galactic.features import BOS, EOS, Member, active_templates, feature_names
from oolong.shifts.galactic.labels import back_off, raise_conjunctions, v1_labels
from oolong.shifts.galactic.model import SHIPPED, find_model, mix, read_model, read_orm
from oolong.shifts.galactic.sampler import Exact, Metropolis, Sampler
from oolong.shifts.galactic.shift import FALL_BACKS, _load

VERB = "VERB/@ PRON/nsubj NOUN/obj PUNCT/punct ADV/advmod NOUN/obl NOUN/obl AUX/aux"


def members(spec):
    return [Member.of(*entry.split("/")) for entry in spec.split()]


def tree(spec):
    """Build a tree from words written as `form/UPOS/head/relation`, with heads counted from 1."""
    rows = (entry.split("/") for entry in spec.split())
    return [tree_word(form, i, 0, int(head) - 1, upos, deprel) for i, (form, upos, head, deprel) in enumerate(rows)]


def write_conllu(path, *trees):
    rows = (
        "".join(f"{w.position + 1}\t{w}\t_\t{w.upos}\t_\t_\t{w.head + 1}\t{w.deprel}\t_\t_\n" for w in t) for t in trees
    )
    path.write_text("\n".join(rows))
    return path


def rewriter(spec, seed=0, folder=None):
    context = ShiftContext(seed)
    shifts = Condition.parse(spec).located(SearchPaths(SHIPPED, folder)).text_shifts
    apply = Rewriter(shifts, context)
    return (lambda words: apply.words([" ".join(words)], [words])[0]), context.counts


def enumerated(weights, family):
    """Return the probability of each distinct order, by brute force."""
    orders, cache = sorted(set(itertools.permutations(family))), {}

    def weight(slot):
        if slot not in cache:
            cache[slot] = sum(weights.get(name, 0) for name in feature_names(*slot))
        return cache[slot]

    scores = [sum(map(weight, active_templates(order, order.index(family[0]), BOS, EOS))) for order in orders]
    return dict(zip(orders, special.softmax(scores), strict=True))


def assert_draws_follow(distribution, family, probabilities, count):
    rng = random.Random(0)
    sampled = Counter(tuple(family[i] for i in distribution.draw(family, rng)) for _ in range(count))
    common = [order for order, probability in probabilities.items() if probability * count >= 5]
    assert len(common) >= 5
    observed, expected = [sampled[order] for order in common], [probabilities[order] * count for order in common]
    assert stats.chisquare([*observed, count - sum(observed)], [*expected, count - sum(expected)]).pvalue > 0.01


def test_probabilities_match_the_original_implementation(shared):
    folder, samplers, checked = shared / "data_galactic", {}, 0
    for line in (folder / "oracle.jsonl").read_text().splitlines():
        case = json.loads(line)
        family = [Member.of(*member) for member in case["members"]]
        for entry in case["distributions"]:
            name, substrate = key = entry["model"], entry["substrate"]
            if key not in samplers:
                weights = read_orm(folder / f"models/{name}.orm")
                if substrate:
                    weights = mix(weights, read_orm(folder / f"models/{substrate}.orm"), entry["substrate_weight"])
                samplers[key] = Sampler(weights)
            distribution = samplers[key].distribution(family)
            source = {"order": range(len(family)), "probability": entry["probability_of_source_order"]}
            for known in (source, *entry["top"]):
                probability = distribution.probability([family[i] for i in known["order"]])
                assert probability == pytest.approx(known["probability"], rel=1e-8)
                checked += 1
    assert checked > 500


@pytest.mark.parametrize("size", [4, 8])
def test_exact_draws_follow_the_enumerated_distribution(size):
    weights, family = find_model("nl", "V", None).weights(), members(VERB)[:size]
    distribution, probabilities = Sampler(weights).distribution(family), enumerated(weights, family)
    assert isinstance(distribution, Exact)
    ties = math.prod(map(math.factorial, Counter(family).values()))
    for order in list(probabilities)[::37]:
        assert distribution.probability(order) * ties == pytest.approx(probabilities[order], rel=1e-8)
    assert_draws_follow(distribution, family, probabilities, 4000)


def test_metropolis_samples_follow_the_enumerated_distribution(monkeypatch):
    monkeypatch.setattr("oolong.shifts.galactic.sampler.MAX_WORK", 0)
    weights, family = find_model("nl", "V", None).weights(), members(VERB)[:5]
    distribution, probabilities = Sampler(weights).distribution(family), enumerated(weights, family)
    assert isinstance(distribution, Metropolis)
    kinds = distribution.family.kinds
    scores = [distribution.family.score([kinds.index(member) for member in order]) for order in probabilities]
    np.testing.assert_allclose(special.softmax(scores), list(probabilities.values()), rtol=1e-8)
    assert_draws_follow(distribution, family, probabilities, 200)


def test_equal_members_are_ordered_at_random():
    family, rng = members("NOUN/@ ADJ/amod ADJ/amod"), random.Random(0)
    distribution = Sampler(find_model("en", "N", None).weights()).distribution(family)
    orders = [distribution.draw(family, rng) for _ in range(1000)]
    assert 450 < sum(order.index(1) < order.index(2) for order in orders) < 550


def test_a_huge_family_falls_back_and_is_counted():
    tags, relations = ("NOUN", "ADV", "PRON", "ADJ", "NUM"), ("obl", "advmod", "conj", "advcl", "obj")
    words = tree(" ".join(["v/VERB/0/root", *(f"w/{tag}/1/{relation}" for tag in tags for relation in relations)]))
    shift, counts = rewriter("galactic:ja@V")
    assert sorted(word.position for word in shift(words)) == list(range(26))
    assert counts[FALL_BACKS] == 1


@st.composite
def forests(draw):
    """Generate arbitrary trees, with crossing arcs, several roots and several sentences."""
    words = []
    for sentence in range(draw(st.integers(1, 2))):
        places = [len(words) + i for i in draw(st.permutations(range(draw(st.integers(1, 9)))))]
        heads = {place: draw(st.sampled_from([*places[:i], -1])) for i, place in enumerate(places)}
        for place in sorted(places):
            upos = draw(st.sampled_from(["NOUN", "VERB", "ADJ", "PUNCT"]))
            deprel = draw(st.sampled_from(["obj", "conj", "cc", "punct", "odd:one"]))
            words.append(tree_word(f"w{place}", place, sentence, heads[place], upos, deprel))
    return words


@pytest.mark.parametrize("name", ["galactic:fr@N+ja@V", "head-final", "head-initial"])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(words=forests())
def test_no_word_is_lost_and_subtrees_stay_whole(name, words):
    shifted = rewriter(name)[0](words)
    assert sorted(shifted) == sorted(words)
    assert [word.sentence for word in shifted] == [word.sentence for word in words]
    below = {word.position: [] for word in words}
    for i, word in enumerate(shifted):
        above = word.position
        while above != -1:
            below[above].append(i)
            above = words[above].head
    assert all(places == list(range(places[0], places[-1] + 1)) for places in below.values())
    kept = rewriter({"shift": name, "final_punctuation": "keep", "strength": 0.5})[0](words)
    assert sorted(kept) == sorted(words)
    assert words[-1].upos != "PUNCT" or kept[-1] is words[-1]


SENTENCE = tree(
    "the/DET/2/det cat/NOUN/3/nsubj sat/VERB/0/root on/ADP/6/case a/DET/6/det mat/NOUN/3/obl ./PUNCT/3/punct"
)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("head-final", "the cat on a mat . sat"),
        ({"shift": "head-final", "final_punctuation": "keep"}, "the cat on a mat sat ."),
        ("head-initial", "sat cat the mat on a ."),
        ("galactic:ja@N", "the cat sat a mat on ."),
        ("galactic:en@N+en@V", "the cat sat on a mat ."),
        ({"shift": "galactic:ja@N+ja@V", "strength": 0}, "the cat sat on a mat ."),
        (["script:greek", "head-initial"], "σατ ψατ τηε ματ ον α ."),
    ],
    ids=str,
)
def test_the_likeliest_order(spec, expected):
    orders = Counter(" ".join(rewriter(spec, seed)[0](SENTENCE)) for seed in range(15))
    assert orders.most_common(1)[0][0] == expected


def test_reordering_verbs_leaves_noun_phrases_alone():
    orders = Counter(" ".join(rewriter("galactic:ja@V", seed)[0](SENTENCE)) for seed in range(15))
    assert all("the cat" in order and "on a mat" in order for order in orders)
    assert orders.most_common(1)[0][0].endswith("sat .")


def test_chain_trees_only_move_a_word_behind_the_rest():
    spec = {"shift": "galactic:ja@N+ja@V", "trees": "chain"}
    orders = {tuple(word.position for word in rewriter(spec, seed)[0](SENTENCE)) for seed in range(30)}
    assert len(orders) > 1
    for order in orders:
        rising, falling = order[: order.index(6)], order[order.index(6) :]
        assert list(rising) == sorted(rising) and list(falling) == sorted(falling, reverse=True)
        assert set(falling) <= {1, 2, 5, 6}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("a/DET/0/_ b/NOUN/1/_ c/VERB/2/_ d/NOUN/3/_", "mere chains"),
        ("a/DET/0/root b/NOUN/1/obj c/VERB/2/acl d/NOUN/3/obj", "mere chains"),
        ("a/DET/2/_ b/NOUN/0/root c/VERB/2/_", "no relations"),
        ("a/_/2/det b/_/0/root c/_/2/acl", "no UPOS"),
        ("a/VERB/0/ROOT b/ADP/1/prep c/NOUN/2/pobj d/PUNCT/1/punct", "not in Universal"),
        ("a/DET/2/nk b/NOUN/3/sb c/VERB/0/ROOT d/DET/5/nk e/NOUN/3/oa", "not in Universal"),
        ("a/DET/2/det b/NOUN/1/obj", "cycle"),
    ],
)
def test_invalid_trees_are_refused(tmp_path, spec, message):
    with pytest.raises(oolong.InputError, match=f"a.conllu.*{message}"):
        oolong.transform_file("galactic:ja@V", write_conllu(tmp_path / "a.conllu", tree(spec)), tmp_path / "out.txt")
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [("galactic:jap@V", "did you mean 'ja'"), ("galactic:ja", "fr@N"), ("galactic:ja@N+fr@N", "fr@N")],
)
def test_bad_order_arguments(name, message):
    with pytest.raises(oolong.InputError, match=message):
        rewriter(name)


def test_labels_for_released_models():
    words = tree("A/PROPN/0/root ,/PUNCT/4/punct and/CCONJ/4/cc B/PROPN/1/conj C/PROPN/4/flat ,/PUNCT/4/punct")
    assert [word.head for word in raise_conjunctions(words, lambda *_: True)] == [-1, 0, 0, 0, 3, 3]
    words += tree("is/AUX/0/cop n't/PART/0/advmod it/PRON/0/obj then/NOUN/0/obl:unmarked")
    assert ["/".join(v1_labels(word, "fr")) for word in words[2:5:2] + words[6:]] == [
        *("CONJ/cc", "PROPN/name", "VERB/cop", "PART/neg", "PRON/dobj", "NOUN/nmod:tmod")
    ]
    assert v1_labels(words[6], "ja_ktc") == ("AUX", "cop")
    known = frozenset({"acl", "nmod:poss"})
    assert [back_off(name, known) for name in ("acl:relcl", "nmod:poss", "xcomp")] == ["acl", "nmod:poss", "ccomp"]


def test_released_models_are_found_mixed_and_given_their_labels(shared):
    shift, _ = rewriter("galactic:ja@V", folder=shared / "data_galactic/models")
    (galactic,) = Condition.parse("galactic:ja@V").located(SearchPaths(shared, shared / "data_galactic/models")).shifts
    sampler, _ = _load(galactic._blends["V"])
    family = members("PRON/nsubj NOUN/dobj VERB/@")
    assert sampler.distribution(family).probability(family) == pytest.approx(0.999513, abs=1e-6)
    assert shift(tree("I/PRON/2/nsubj ate/VERB/0/root rice/NOUN/2/obj")) == ["I", "rice", "ate"]


@pytest.mark.parametrize("released", [False, True])
def test_real_trees_take_the_targets_order(shared, released):
    folder = shared / "data_galactic/models" if released else None
    trees = [sentence.words for sentence in read_treebank(shared / "data/ud/UD_English-EWT/en_ewt-ud-test.conllu")]

    def share_before(name, *kinds):
        shift, before = rewriter(name, folder=folder)[0], {kind: [] for kind in kinds}
        for words in trees:
            place = {word.position: i for i, word in enumerate(shift(words))}
            assert len(place) == len(words)
            for word in words:
                for deprel, heads in kinds:
                    if word.deprel == deprel and words[word.head].upos in heads:
                        before[deprel, heads].append(place[word.position] < place[word.head])
        return [np.mean(before[kind]) for kind in kinds]

    nouns = ("NOUN", "PROPN", "PRON")
    objects, cases = share_before("galactic:ja@N+ja@V", ("obj", ("VERB",)), ("case", nouns))
    assert objects >= 0.9 and cases <= 0.1
    assert share_before("galactic:fr@N", ("amod", nouns))[0] < share_before("galactic:en@N", ("amod", nouns))[0] - 0.3


def test_the_training_objective_is_the_samplers_likelihood():
    rng = random.Random(0)
    orders = [tuple(rng.sample(members(VERB)[:size], size)) for size in (2, 3, 3, 4, 5, 6) for _ in range(3)] * 2
    problem = fit._TrainingProblem(orders, [])
    weights = np.random.default_rng(0).normal(0, 0.3, len(problem.features))
    loss, gradient = problem.loss(weights, problem.training)
    named = dict(zip(problem.features, weights, strict=True))
    assert -loss / len(orders) == pytest.approx(fit.likelihood(named, orders)["log_likelihood"])
    step = 1e-6 * np.random.default_rng(1).normal(size=len(weights))
    assert problem.loss(weights + step, problem.training)[0] - loss == pytest.approx(gradient @ step, rel=1e-3)


def test_a_trained_model_gives_its_treebanks_order(tmp_path):
    english, final = tmp_path / "en.conllu", tmp_path / "xx_toy.conllu"
    english.write_text("".join(to_conllu(*row) for row in order_task(120, 0)[0]))
    oolong.transform_file("head-initial", english, final)
    trained = oolong.train_order_model(final, tmp_path / "models", held_out=final)
    tested = trained["classes"]["V"]["held_out"]
    assert tested["uniform"] < -3 < -0.2 < tested["log_likelihood"]
    with pytest.raises(oolong.InputError, match="exists already"):
        oolong.train_order_model(final, tmp_path / "models")

    plot = tmp_path / "plot.png"
    comparison = oolong.compare_orders("galactic:xx@N+xx@V", english, order_models=tmp_path / "models", plot=plot)
    assert comparison.shares["nsubj"] == {"original": 1, "shifted": pytest.approx(0, abs=0.05), "xx_toy.conllu": 0}
    assert plot.read_bytes().startswith(b"\x89PNG") and "100.0%" in str(comparison)


def test_shipped_models_are_small_credited_and_better_than_chance():
    paths = sorted(SHIPPED.glob("*.gz"))
    assert [path.name[:2] for path in paths] == sorted(["en", "fr", "ja", "nl", "es", "zh", "tr", "ga", "hi", "ar"])
    assert sum(path.stat().st_size for path in paths) < 5e6
    for model in map(read_model, paths):
        assert "CC BY-SA" in model["credit"]
        assert all(c["held_out"]["log_likelihood"] > c["held_out"]["uniform"] / 2 for c in model["classes"].values())


def test_a_users_model_hides_only_its_own_name(tmp_path):
    (tmp_path / "fr_spoken.order.json.gz").write_bytes((SHIPPED / "nl.order.json.gz").read_bytes())
    assert find_model("fr", "N", tmp_path).path.parent == SHIPPED
    assert find_model("fr_spoken", "N", tmp_path).path.parent == tmp_path
