"""Labels that the planner writes and the report reads."""

NO_REPAIR = "none"


def treatment_name(condition: str, repair: str) -> str:
    return condition if repair == NO_REPAIR else f"{condition} + {repair}"
