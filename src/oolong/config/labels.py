"""Labels that the planner writes and the report reads."""

NO_REPAIR = "none"


def treatment_name(condition: str, repair: str) -> str:
    """Return the label of a condition together with its repair, such as `token-swap + decipher`."""
    return condition if repair == NO_REPAIR else f"{condition} + {repair}"
