"""Explain why huggingface.co refused a request."""


def access_remedy(error: BaseException | None, repository: str, kind: str = "") -> str | None:
    """Return the cause and the remedy if the hub refused `repository`, or None for any other error.

    `kind` is "datasets/" for a data set. Libraries wrap the hub client's errors, so their causes are searched too;
    the datasets library drops the cause, and keeps only a message.
    """
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    login = "log in with `hf auth login`, or set HF_TOKEN"
    while error:
        if isinstance(error, GatedRepoError) or "is a gated dataset" in str(error):
            return f"it is gated; ask for access at https://huggingface.co/{kind}{repository}, then {login}"
        if isinstance(error, RepositoryNotFoundError) or "exist on the Hub or cannot be accessed" in str(error):
            return f"the hub has no such name; check its spelling or, if it is private, {login}"
        if isinstance(error, RevisionNotFoundError):
            return "the hub has no such revision of it; check `revision`"
        error = error.__cause__ or error.__context__
    return None


def is_not_found(error: BaseException | None) -> bool:
    """Return whether the server answered 404. A mirror may omit the header by which the hub client recognises that."""
    from huggingface_hub.errors import RemoteEntryNotFoundError

    while error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 404 or isinstance(error, RemoteEntryNotFoundError):
            return True
        error = error.__cause__
    return False
