"""Publishing a trained model."""

import shlex
from pathlib import Path

from huggingface_hub import HfApi, get_token

from ..errors import InputError


def prepare_repository(name: str, public: bool) -> str:
    """Create the repository if need be and check that we may write to it. Returns its full id."""
    if get_token() is None:
        raise InputError("--push-to-hub needs a token with write access, and found none; run: hf auth login")
    api = HfApi()
    try:
        repository = api.create_repo(name, private=not public, exist_ok=True).repo_id
        api.auth_check(repository, write=True)
        private = api.repo_info(repository).private
    except Exception as error:  # the client's errors have no common base
        raise InputError(
            f"Cannot write to {name} on the Hub ({summary(error)}); check the name and the token's rights."
        ) from error
    if not private and not public:
        raise InputError(
            f"{repository} exists and is public; add --public to publish there, or choose another name."
        )
    return repository


def upload(folder: Path, names: list[str], repository: str) -> None:
    try:
        HfApi().upload_folder(
            repo_id=repository,
            folder_path=folder,
            allow_patterns=names,
            commit_message="Upload the trained model",
        )
    except Exception as error:
        retry = shlex.join(["hf", "upload", repository, str(folder.resolve()), "."])
        raise InputError(
            f"The upload failed ({summary(error)}), but the model is saved whole. Retry with: {retry}"
        ) from error


def summary(error: Exception) -> str:
    response = getattr(error, "response", None)
    return (
        f"HTTP {response.status_code}"
        if response is not None
        else str(error).partition("\n")[0] or type(error).__name__
    )
