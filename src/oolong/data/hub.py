"""Data sets on the Hugging Face hub."""

from pathlib import Path

from oolong.common.cache import cache_folder
from oolong.common.errors import InputError, Unreachable, first_line, require_package
from oolong.common.files import atomic_write
from oolong.common.hashing import digest
from oolong.common.hub_errors import access_remedy


def hub_files(repository: str, config: str, split: str) -> tuple[Path, ...]:
    """Return the Parquet files of one split."""
    return _download(repository, f"{config}/{split}-*.parquet")


def hub_file(repository: str, name: str) -> Path:
    return _download(repository, name)[0]


def _download(repository: str, pattern: str) -> tuple[Path, ...]:
    """Return a data set's files that match a pattern. A complete cached copy is used without contacting the hub."""
    from huggingface_hub import snapshot_download

    cause = "it has no such files"
    for cached in (True, False):
        try:
            folder = snapshot_download(repository, repo_type="dataset", allow_patterns=pattern, local_files_only=cached)
        except Exception as error:  # the hub client raises errors from several HTTP libraries
            _explain_refusal(error, repository)
            cause = first_line(error)
            continue
        files = sorted(Path(folder).glob(pattern))
        # Shards are named like `train-00000-of-00002`, and all of them must be present.
        if files and ("*" not in pattern or files[0].stem.rpartition("-of-")[2].lstrip("0") == str(len(files))):
            return tuple(files)
    remedy = "connect to huggingface.co, or put its files under `data_dir`"
    raise Unreachable(f"data set {repository} ({pattern}) can't be reached ({cause[:100]}); {remedy}")


def _explain_refusal(error: Exception, repository: str) -> None:
    if remedy := access_remedy(error, repository, "datasets/"):
        raise Unreachable(f"data set {repository}: {remedy}") from None


def hub_data_set(repository: str, config: str | None, split: str, revision: str | None) -> Path:
    """Load a split with the datasets library, and return it as one Parquet file, which is cached."""
    path = cache_folder() / "data" / f"{digest(repository, config, split, revision)}.parquet"
    if Path(repository).exists():  # datasets would load the local path, and our cached copy would go stale
        raise InputError(f"{repository} is a path here, not a name on the hub; give its files as `file`")
    if not path.is_file():
        require_package("datasets", "a data set from the hub")
        import datasets

        try:
            rows = datasets.load_dataset(repository, config, split=split, revision=revision)
        except ValueError as error:
            raise InputError(f"data set {repository}: {' '.join(str(error).split()):.400}") from None
        except Exception as error:  # the hub client raises errors from several HTTP libraries
            _explain_refusal(error, repository)
            if "scripts are no longer supported" in str(error):
                remedy = "use its Parquet copy, with `revision: refs/convert/parquet`, or give its files as `file`"
                raise InputError(f"data set {repository} is built by a script, which is never run; {remedy}") from None
            remedy = "check the name and the connection to huggingface.co"
            raise Unreachable(f"data set {repository} can't be reached ({first_line(error):.100}); {remedy}") from None
        with atomic_write(path) as temporary:
            rows.to_parquet(temporary)
    return path
