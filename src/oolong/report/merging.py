"""Several stores as one study, without pairing runs that were not controlled alike."""

from collections.abc import Mapping
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.report.results import Results, Row

_LABELS = ("title", "task", "condition", "repair", "regime", "size", "seed", "learning_rate")
# What the runs of one model on one task share within a store.
_CONTROLLED = (
    "model_revision",
    "data",
    "sizes",
    "steps",
    "batch_size",
    "warmup",
    "max_length",
    "precision",
    "use",
    "form",
)


def merge(stores: Mapping[str, Results]) -> Results:
    """`stores` are by name. Where two trained a model differently, each keeps its own, under the store's name."""
    first, *others = stores.values()
    if not others:
        return first
    control = next((each.control for each in stores.values() if each.control), None)
    apart, runs, conditions = _trained_differently(stores), dict[tuple[Any, ...], Row](), dict[str, Any]()
    for name, results in stores.items():
        for label, shifts in results.manifest["conditions"].items():
            if conditions.setdefault(control if label == results.control and control else label, shifts) != shifts:
                raise InputError(
                    f"{name}: its condition {label} is not that of an earlier store; give one another label"
                )
        for run in results.runs:
            run = run | {"condition": control if run["condition"] == results.control else run["condition"]}
            run |= {"title": f"{run['title']} [{name}]"} if run["title"] in apart else {}
            earlier = runs.setdefault(labels := tuple(run[label] for label in _LABELS), run)
            if earlier["key"] != run["key"] and run["key"] in results.records:
                if any(earlier["key"] in each.records for each in stores.values()):
                    described = " ".join(str(label) for label in labels if label is not None)
                    raise InputError(f"{name}: an earlier store has another result for {described}; relabel one")
                runs[labels] = run

    notes = [note for each in stores.values() for note in each.manifest["notes"]]
    notes += [
        f"The stores trained {title} with different settings, so they are shown apart." for title in sorted(apart)
    ]
    manifest = {
        "title": " and ".join(dict.fromkeys(each.manifest["title"] for each in stores.values())),
        "study": {"stores": {name: each.manifest["study"] for name, each in stores.items()}},
        "control": control,
        "conditions": conditions,
        "repairs": {label: about for each in stores.values() for label, about in each.manifest["repairs"].items()},
        "outside_mean": [task for each in stores.values() for task in each.manifest.get("outside_mean", [])],
        "notes": list(dict.fromkeys(notes)),
        "runs": list(runs.values()),
    }
    return Results(
        manifest,
        {key: record for each in stores.values() for key, record in each.records.items()},
        {key: folder for each in stores.values() for key, folder in each.folders.items()},
        frozenset().union(*(each.diverged for each in stores.values())),
    )


def _trained_differently(stores: Mapping[str, Results]) -> set[str]:
    ways: dict[tuple[Any, ...], set[str]] = {}
    for results in stores.values():
        rates: dict[tuple[Any, ...], set[float]] = {}
        for run in results.runs:
            rates.setdefault((run["title"], run["task"], run["regime"]), set()).add(run["learning_rate"] or 0)
        for row in results.rows:
            settings, place = results.records[row["key"]]["settings"], (row["title"], row["task"], row["regime"])
            earlier = [
                [each["settings"][key] for key in ("data", "steps", "batch_size")]
                for each in results.upstream(row["key"], "pretrain")[:1]
            ]
            way = digest(
                [settings.get(key) for key in _CONTROLLED], earlier, sorted(rates[place]), row["metric"], row["select"]
            )
            ways.setdefault((*place, row["size"]), set()).add(way)
    return {place[0] for place, found in ways.items() if len(found) > 1}
