"""Tell the notes that bear on no score from those that do."""


class Remark(str):
    """A note of the plan that bears on no score. Remarks are printed last, and the page folds them away."""
