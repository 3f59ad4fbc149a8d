"""Publishing a trained model, over nothing but an earlier version of itself."""

import json
import logging
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi, get_token
from transformers.dynamic_module_utils import get_relative_imports

from ..architectures import ARCHITECTURES
from ..errors import InputError, listed
from ..hub import asking_hub, explain
from .card import is_replaceable, merge_cards

logger = logging.getLogger(__name__)

CARD = "README.md"
MODEL_CODE = re.compile(r"(configuration|modeling|tokenization)_\w+\.py")
# What a loader may read as part of a model. Other files, such as a licence or a handler.py, are the owner's.
MODEL_FILE = re.compile(
    r"(onnx/|openvino/)?[^/]+\.(safetensors|onnx|onnx[._]data|bin|pth?|ckpt|gguf|h5|msgpack|index\.json)"
    r"|(\w+_)?config(_sentence_transformers)?\.json|(added_tokens|special_tokens_map|modules)\.json"
    r"|tokenizer\.(json|model)|vocab\.(json|txt)|merges\.txt"
)


@dataclass(frozen=True)
class Repository:
    """A repository on the Hub, as it was when it was found safe to publish to."""

    id: str
    commit: str | None
    card: str
    model_files: list[str]


def prepare_repository(name: str, public: bool, outputs: list[str]) -> Repository:
    """Create the repository if need be, and refuse now what could not be published after training."""
    if get_token() is None:
        raise InputError("`push_to_hub=` needs a token with write access, and found none; run: hf auth login")
    api = HfApi()
    with asking_hub(f"Cannot write to {name} on the Hub"):
        repo_id = api.create_repo(name, private=not public, exist_ok=True).repo_id
        api.auth_check(repo_id, write=True)
        info = api.model_info(repo_id)
        if not info.private and not public:
            raise InputError(
                f"{repo_id} is public; add `public=True` to publish there, or choose another name."
            )
        files = [file.rfilename for file in info.siblings or []]
        texts = {
            file: Path(api.hf_hub_download(repo_id, file, revision=info.sha))
            for file in files
            if file in (CARD, "config.json") or re.fullmatch(r"\w+\.py", file)
        }
        card = texts[CARD].read_text("utf-8-sig") if CARD in texts else ""
        repository = Repository(repo_id, info.sha, card, model_files(files, texts))
        require_replaceable(repository, texts.get("config.json"), outputs)
        if info.private and public:
            make_public(api, repo_id, files)
    return repository


def model_files(files: list[str], texts: dict[str, Path]) -> list[str]:
    code = [file for file in files if MODEL_CODE.fullmatch(file)]
    for file in code:  # grows by what each file imports
        imported = {f"{module}.py" for module in get_relative_imports(texts[file])}
        code.extend(imported.intersection(texts).difference(code))
    return sorted([*code, *filter(MODEL_FILE.fullmatch, files)])


def require_replaceable(repository: Repository, config_file: Path | None, outputs: list[str]) -> None:
    config = json.loads(config_file.read_bytes()) if config_file else {}
    if repository.model_files and config.get("model_type") not in ARCHITECTURES:
        raise InputError(
            f"{repository.id} holds another kind of model ({listed(repository.model_files, 3)}); "
            "choose another name, or delete it on the Hub."
        )
    if config and not set(outputs) & set(labels := config.get("id2label", {}).values()):
        raise InputError(
            f"{repository.id} holds a model for other labels ({listed(labels)}); "
            "choose another name, or delete it on the Hub."
        )
    if not is_replaceable(repository.card):
        raise InputError(
            f"The card of {repository.id} has text that publishing would overwrite; choose another name, "
            "or delete its README.md and afterwards add your text outside the generated part."
        )


def make_public(api: HfApi, repo_id: str, files: list[str]) -> None:
    """Only if it has never held anything: its other files, history and branches would become public too."""
    if set(files) <= {".gitattributes"} and len(api.list_repo_commits(repo_id)) <= 1:
        refs = api.list_repo_refs(repo_id, include_pull_requests=True)
        if len(refs.branches) <= 1 and not refs.pull_requests:
            api.update_repo_settings(repo_id, private=False)
            return
    raise InputError(
        f"{repo_id} is private, and `public=True` would also expose its other files and its history; "
        "choose another name, or make it public in its settings first."
    )


def upload(folder: Path, names: list[str], repository: Repository) -> None:
    """One commit, which also removes what the new model does not have of the old one's files."""
    stale = [file for file in repository.model_files if file not in names]
    card = folder / CARD
    card.write_text(merge_cards(repository.card, card.read_text("utf-8")), "utf-8")
    try:
        HfApi().upload_folder(
            repo_id=repository.id,
            folder_path=folder,
            allow_patterns=names,
            delete_patterns=stale or None,
            parent_commit=repository.commit,
            commit_message="Upload the trained model",
        )
    except Exception as error:  # the client's errors have no common base
        retry = ["hf", "upload", repository.id, str(folder.resolve()), "."]
        raise InputError(
            f"The model is saved whole, but the upload failed: {explain(error)}. "
            f"Retry with: {shlex.join([*retry, *(f'--delete={file}' for file in stale)])}"
        ) from error
    logger.info("Uploaded it to %s.", repository.id)
    if repository.model_files:
        logger.info("The model that it replaces is still there, at `revision=%r`.", repository.commit)
