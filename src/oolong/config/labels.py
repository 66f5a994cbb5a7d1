"""Labels that the planner writes and the report reads."""

NONE = "none"


def treatment_name(condition: str, repair: str) -> str:
    return condition if repair == NONE else f"{condition} + {repair}"
