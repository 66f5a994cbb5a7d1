"""Data sets on the Hugging Face hub, as the Parquet files that it serves."""

from pathlib import Path

from oolong.common.errors import Unreachable, first_line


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
