"""Data sets on the Hugging Face hub, as Parquet files."""

from pathlib import Path

from oolong.common.cache import cache_folder
from oolong.common.errors import InputError, Unreachable, first_line, require_package
from oolong.common.files import atomic_write
from oolong.common.hashing import digest


def hub_files(repository: str, config: str, split: str) -> tuple[Path, ...]:
    """The files of one split. A cached copy is used without asking the hub."""
    from huggingface_hub import snapshot_download

    pattern = f"{config}/{split}-*.parquet"
    cause = "it has no such files"
    for cached in (True, False):
        try:
            folder = snapshot_download(repository, repo_type="dataset", allow_patterns=pattern, local_files_only=cached)
        except Exception as error:  # the hub client lets through errors of several HTTP libraries
            cause = first_line(error)
            continue
        files = sorted(Path(folder).glob(pattern))
        if files and files[0].stem.rpartition("-of-")[2].lstrip("0") == str(len(files)):
            return tuple(files)
    raise Unreachable(
        f"data set {repository} ({config}) can't be reached ({cause[:100]}); "
        "connect to huggingface.co, or put its files under `data_dir`"
    )


def hub_data_set(repository: str, config: str | None, split: str, revision: str | None) -> Path:
    """Any data set that the datasets library loads, as one Parquet file. It is fetched once."""
    path = cache_folder() / "data" / f"{digest(repository, config, split, revision)}.parquet"
    if Path(repository).exists():  # datasets would read it, and the copy would outlive its changes
        raise InputError(f"{repository} is a path here, not a name on the hub; give its files as `file`")
    if not path.is_file():
        require_package("datasets", "a data set from the hub")
        import datasets

        try:
            rows = datasets.load_dataset(repository, config, split=split, revision=revision)
        except ValueError as error:
            raise InputError(f"data set {repository}: {' '.join(str(error).split()):.400}") from None
        except Exception as error:  # the hub client lets through errors of several HTTP libraries
            raise Unreachable(
                f"data set {repository} can't be reached ({first_line(error):.100}); "
                "check the name and the connection to huggingface.co"
            ) from None
        with atomic_write(path) as scratch:
            rows.to_parquet(scratch)
    return path
