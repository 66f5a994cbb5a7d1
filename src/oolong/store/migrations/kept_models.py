"""Migrations of task.json, which describes a kept model."""

from typing import Any

Json = dict[str, Any]


def migrate_description(description: Json) -> Json:
    if description["format"] > 1:
        return description
    description = {"lexicons": {}, "other_texts": {}, "head_options": {}} | _migrate_text(description)
    # A tagger of 0.1.0 was trained with every space token, so it must go on reading them.
    drops_added_spaces = description.pop("drops_added_spaces", False)
    if description["form"]["kind"] == "tagging":
        description["head_options"] = {"drops_added_spaces": drops_added_spaces}
    other_texts = {key: _migrate_text(text) for key, text in description["other_texts"].items()}
    return description | {"other_texts": other_texts}


def _migrate_text(text: Json) -> Json:
    """Format 1 had result versions in the identities of shifts."""
    identities = [
        {name: value for name, value in identity.items() if name not in ("version", "spelling")}
        for identity in text["text_shifts"]
    ]
    return text | {"text_shifts": identities}
