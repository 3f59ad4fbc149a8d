"""Saying why the Hub gave or took nothing, and what may be said there of a model's sources."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .errors import InputError

LOCAL_MODEL = "a local model"
LOCAL_FILE = "a local file"
STARTER_NAME = "the bimpm-hf starter"

LOG_IN = "run: hf auth login"
# By the name of an error's class: they come from several libraries, and the client changed its transport.
REASONS = {
    "OfflineModeIsEnabled": "it is not in the cache, and offline mode is on; unset HF_HUB_OFFLINE",
    "ProxyError": "the proxy refused the connection ({detail}); check HTTPS_PROXY",
    "GatedRepoError": f"it is gated ({{detail}}); ask for access on its page, then {LOG_IN}",
    "RevisionNotFoundError": "it has no such revision; give `revision=` one of its branches, tags or commits",
    "RepositoryNotFoundError": f"the Hub has none of that name; check the name, or if it is private {LOG_IN}",
    "DatasetNotFoundError": f"{{detail}}; check the name, and if it is private or gated {LOG_IN}",
    "LocalTokenNotFoundError": f"there is no token; {LOG_IN}",
    "HFValidationError": "that is no valid name on the Hub ({detail}); correct it",
}
REASONS_BY_STATUS = {
    401: f"the token is missing or not valid ({{detail}}); {LOG_IN}",
    403: "the Hub does not allow it ({detail}); check the token's rights",
    407: REASONS["ProxyError"],
    412: "the repository has changed meanwhile ({detail}); look at it before you write over it",
    429: "the Hub's rate limit is reached ({detail}); try again in a few minutes",
}
NO_STORAGE = "the account's storage is used up ({detail}); free some, or raise its quota"
SERVER_FAILED = "the Hub's server failed ({detail}); try again later"
UNREACHABLE = "the Hub cannot be reached ({detail}); check the network and any proxy"

SECRET = re.compile(r"\bhf_\w{20,}|(?<=Bearer )\S+|(?<=://)[^/\s]+(?=@)|(?<=\w\?)\w[\w-]*=\S+")


@contextmanager
def asking_hub(failure: str) -> Iterator[None]:
    """An error inside the block becomes one line: `failure`, then its reason and what to do."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client, its transport and each loader raise their own kinds
        raise InputError(f"{failure}: {explain(error)}.") from error


def explain(error: BaseException) -> str:
    """Loaders wrap the client's errors in vaguer ones, so the innermost known reason is the true one."""
    for cause in reversed(list(causes(error))):
        if reason := known_reason(cause):
            return reason.format(detail=detail(cause))
    return detail(error)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def known_reason(error: BaseException) -> str | None:
    from huggingface_hub import is_offline_mode

    kinds = [kind.__name__ for kind in type(error).__mro__]
    if named := [kind for kind in kinds if kind in REASONS]:
        return REASONS[named[0]]
    if "HfHubHTTPError" in kinds:
        status = error.response.status_code  # type: ignore[attr-defined]
        if status in (402, 403, 413) and re.search("storage|quota", detail(error), re.IGNORECASE):
            return NO_STORAGE
        return SERVER_FAILED if status >= 500 else REASONS_BY_STATUS.get(status)
    if {"TransportError", "ConnectionError", "LocalEntryNotFoundError"} & set(kinds):
        return REASONS["OfflineModeIsEnabled"] if is_offline_mode() else UNREACHABLE
    return None


def detail(error: BaseException) -> str:
    """The error's own words on one line, less any token, proxy password or signature of a URL."""
    text = str(error) or type(error).__name__
    if (response := getattr(error, "response", None)) is not None:
        text = f"HTTP {response.status_code} {getattr(error, 'server_message', None) or ''}"
    return " ".join(SECRET.sub("***", text).split())[:200].rstrip(".")


def public_sources(sources: Iterable[str] | None) -> list[str]:
    """A config's sources, less any name that may be a file's or folder's, as format 1 recorded them."""
    public = []
    for role, _, name in (source.partition(": ") for source in sources or ()):
        is_public = name in (LOCAL_MODEL, LOCAL_FILE, STARTER_NAME) or name.count("/") == 1
        public.append(f"{role}: {name if is_public else 'not named'}")
    return public
