"""Helpers for tagging tasks: normalising tags, reading entities from them, and the most-frequent-tag baseline."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

Tags = Sequence[str]
MISSING = ""  # the tag of a word that a shift dropped
_ENTITY_TAG = re.compile(r"[BIMESLU](-.+)?|O")


def is_entity_tag(tag: str) -> bool:
    return _ENTITY_TAG.fullmatch(tag) is not None


def tag_name(tag: str) -> str:
    """Normalise an entity tag: `b-per` and `B_per` become `B-per`, and `o` becomes `O`."""
    if len(tag) > 2 and tag[1] in "-_" and is_entity_tag(tag[0].upper()):
        return f"{tag[0].upper()}-{tag[2:]}" if tag[0] not in "oO" else tag
    return "O" if tag == "o" else tag


def tag_case_matcher(known: Collection[str]) -> Callable[[Tags], list[str]]:
    """Return a function that replaces each unknown tag with a `known` one that differs only in case, if any."""
    spellings = {tag.casefold(): tag for tag in sorted(known)} | {tag: tag for tag in known}
    return lambda tags: [spellings.get(tag) or spellings.get(tag.casefold(), tag) for tag in tags]


def are_entities(labels: Collection[str]) -> bool:
    """Whether these are tags of the IOB, BIO, BIOES, BMES or BILOU scheme."""
    return all(map(is_entity_tag, labels)) and any(label[0] in "BI" for label in labels)


def entities(tags: Tags) -> list[tuple[str, int, int]]:
    """Return each entity as (type, start, end), with an exclusive end. As in conlleval, an I after an O starts one."""
    spans: list[tuple[str, int, int]] = []
    is_open = False
    for i, tag in enumerate(tags):
        if tag in ("O", MISSING):
            is_open = False
            continue
        if is_open and tag[0] in "IMEL" and spans[-1][0] == tag[2:]:
            spans[-1] = (tag[2:], spans[-1][1], i + 1)
        else:
            spans.append((tag[2:], i, i + 1))
        is_open = tag[0] in "BIM"
    return spans


def scored_tags(tags: Tags, scored: Sequence[bool], has_entities: bool) -> list[str]:
    """Keep the tags of the scored words. Each entity keeps its scored words and its boundaries, as B and I tags."""
    if all(scored) or not has_entities:
        return list(itertools.compress(tags, scored))
    # An entity goes on across an unscored word that the model never saw.
    seen = [(tag, is_scored) for tag, is_scored in zip(tags, scored, strict=True) if is_scored or tag != MISSING]
    renamed = [tag for tag, _ in seen]
    for entity_type, start, end in entities(renamed):
        for count, i in enumerate(i for i in range(start, end) if seen[i][1]):
            renamed[i] = f"{'I' if count else 'B'}-{entity_type}"
    return [tag for tag, (_, is_scored) in zip(renamed, seen, strict=True) if is_scored]


def reopened_entities(tags: Tags, is_dropped: Sequence[bool], labels: Collection[str]) -> list[str]:
    """Give a B tag to each entity's first remaining word that follows a dropped one, if the `labels` have that tag."""
    reopened = list(tags)
    for entity_type, start, end in entities(tags):
        first = next((i for i in range(start, end) if not is_dropped[i]), 0)
        follows_change = first > 0 and (is_dropped[first - 1] or reopened[first - 1] != tags[first - 1])
        if follows_change and tags[first][0] in "IMEL" and f"B-{entity_type}" in labels:
            reopened[first] = f"B-{entity_type}"
    return reopened


def entity_types(tags: Iterable[str]) -> set[str]:
    return {tag[2:] for tag in tags if tag != "O"}


def without_types(tags: Tags, types: Collection[str]) -> list[str]:
    """Replace the tags of these entity types with O."""
    return ["O" if tag[2:] in types else tag for tag in tags]


def renamed_tag(tag: str, names: Mapping[str, str]) -> str:
    """Return the new name of a tag, or else the tag with the new name of its type. The keys are case-folded."""
    if tag.casefold() in names:
        return tag_name(names[tag.casefold()])
    if is_entity_tag(tag) and (name := names.get(tag[2:].casefold())):
        return "O" if name == "O" else tag[:2] + name
    return tag


def most_frequent_tags(training: Iterable[tuple[Tags, Tags]], sentences: Iterable[Tags]) -> list[list[str]]:
    """Tag each word with its most frequent training tag, and an unseen word with the most frequent overall."""
    by_word: dict[str, Counter[str]] = defaultdict(Counter)
    overall: Counter[str] = Counter()
    for words, tags in training:
        overall.update(tags)
        for word, tag in zip(words, tags, strict=True):
            by_word[word][tag] += 1
    return [[by_word.get(word, overall).most_common(1)[0][0] for word in words] for words in sentences]
