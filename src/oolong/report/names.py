"""Short names for models and conditions, with no owner on the hub and no path."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from oolong.report.results import Results

# A name, then any method or "(adapted)", then any store that merging keeps it apart by.
_TITLE = re.compile(r"(?P<name>.+?)(?P<method>(?: \([\w-]+\))?)(?: \[(?P<store>.+)\])?", re.DOTALL)


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Name each path or hub name by its last part. Those that end alike also get the nearest part that differs."""
    parts = {path: [part for part in re.split(r"[/\\]", path) if part][::-1] or [path] for path in paths}
    names = {}
    for path, own in parts.items():
        rivals = [other for key, other in parts.items() if key != path and other[0] == own[0]]
        details = []
        for i, part in enumerate(own):
            alike = [other for other in rivals if other[i : i + 1] == [part]]
            if len(alike) < len(rivals):
                details.append(part)
            rivals = alike
        names[path] = f"{own[0]} ({', '.join(reversed(details))})" if details else own[0]
    return names


def model_names(results: Results) -> dict[str, str]:
    """Return the short name of each model, by its title. A `label` is kept as it is."""
    labels = set(_labels(results.manifest["study"]))
    titles = {run["title"]: _split(run["title"]) for run in results.runs if "suffix" not in run}
    labelled = {title for title, (name, method, _) in titles.items() if {title, name + method} & labels}
    models = short_paths(name for title, (name, _, _) in titles.items() if title not in labelled)
    stores = short_paths(store for _, _, store in titles.values() if store)
    names = {}
    for title, (name, method, store) in titles.items():
        short = (name if title in labelled else models[name]) + method + (f" [{stores[store]}]" if store else "")
        names[title] = title if title in labels else short
    return _distinct(names, labels)


def condition_names(results: Results) -> dict[str, str]:
    """Return each condition's label, with short names for the files and tokenizers that it mentions."""
    conditions = results.manifest["conditions"]
    values = (value for shifts in conditions.values() for shift in shifts for value in shift.values())
    paths = short_paths(value for value in values if isinstance(value, str) and "/" in value)
    names = {label: label for label in conditions}
    for path in sorted(paths, key=len, reverse=True):
        names = {label: name.replace(path, paths[path]) for label, name in names.items()}
    return _distinct(names, [label for label, name in names.items() if name == label])


def _split(title: str) -> tuple[str, str, str]:
    match = _TITLE.fullmatch(title)
    return (match["name"], match["method"], match["store"] or "") if match else (title, "", "")


def _labels(study: Mapping[str, Any]) -> Iterator[str]:
    yield from (entry["label"] for entry in study.get("models", ()) if entry.get("label"))
    for merged in study.get("stores", {}).values():
        yield from _labels(merged)


def _distinct(names: dict[str, str], fixed: Collection[str]) -> dict[str, str]:
    """Number any name that is already taken. The `fixed` ones never change."""
    taken = {names[key] for key in fixed if key in names}
    for key in (key for key in names if key not in fixed):
        name, number = names[key], 1
        while names[key] in taken:
            number += 1
            names[key] = f"{name} ({number})"
        taken.add(names[key])
    return names
