"""Why the Hub gave nothing, through each library that asks it."""

import pytest
from local_hub import TOKEN, LocalHub, Repo, User

from bimpm_hf import InputError
from bimpm_hf.hub import asking_hub

IMPORTS = """
import bimpm_hf, datasets, huggingface_hub, sentence_transformers, transformers
from bimpm_hf.hub import asking_hub
"""
LOADERS = {
    "snapshot": "huggingface_hub.snapshot_download({!r}, revision={!r})",
    "transformers": "transformers.AutoConfig.from_pretrained({!r}, revision={!r})",
    "sentence-transformers": "sentence_transformers.SentenceTransformer({!r}, revision={!r})",
    "datasets": "datasets.load_dataset({!r}, revision={!r})",
    "vectors": "bimpm_hf.load_vectors({!r})",
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    with LocalHub(folder) as hub, User(hub.env, folder) as user:
        user.run(IMPORTS)
        yield hub, user


@pytest.fixture(params=LOADERS)
def loader(request):
    return request.param


@pytest.fixture
def hub(session, loader):
    hub = session[0]
    kind = "dataset" if loader == "datasets" else "model"
    hub.repos, hub.failure = (
        {"someone/thing": Repo({"README.md": b"", "config.json": b"{}"}, kind=kind)},
        None,
    )
    return hub


@pytest.fixture
def ask(session, hub, loader):
    def ask(name="someone/thing", revision=None):
        message = session[1].run(f"with asking_hub('No luck'): {LOADERS[loader].format(name, revision)}")
        assert "\n" not in message
        assert TOKEN not in message
        return message

    return ask


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        ((401, "Invalid credentials in Authorization header"), "token is missing or not valid"),
        ((403, f"The token {TOKEN} may not read this"), "*** may not read this); check the token's rights"),
        ((403, "Private repository storage limit reached"), "storage is used up"),
        ((407, "Who are you?"), "check HTTPS_PROXY"),
        ((429, "Slow down"), "rate limit"),
        ((503, "Back soon"), "server failed (HTTP 503 Back soon)"),
    ],
)
def test_a_refusal_keeps_its_reason(failure, expected, hub, ask):
    hub.failure = failure
    assert expected in ask()


def test_a_wrong_name_a_wrong_revision_and_a_gate_are_told_apart(hub, ask, loader):
    assert "check the name" in ask("someone/else")
    if loader != "vectors":  # which take no revision
        assert "no such revision" in ask(revision="v9")
    hub.repos["someone/thing"].gated = True
    assert "is gated" in ask() or "is a gated" in ask()


def test_offline_mode_is_named(session, ask):
    session[1].run("huggingface_hub.constants.HF_HUB_OFFLINE = True")
    message = ask()
    session[1].run("huggingface_hub.constants.HF_HUB_OFFLINE = False")
    assert "unset HF_HUB_OFFLINE" in message


def test_a_broken_connection_is_named(hub, ask):
    hub.failure = "hang up"
    assert "cannot be reached" in ask()


def test_a_proxy_that_refuses_is_named_without_its_password(tmp_path):
    with LocalHub(tmp_path) as hub:
        env = hub.env | {"HF_ENDPOINT": hub.url.replace("http", "https"), "no_proxy": ""}
        with User(env | {"https_proxy": hub.url.replace("//", "//me:sesame@")}, tmp_path) as user:
            message = user.run("import bimpm_hf; bimpm_hf.load_vectors('someone/thing')")
    assert "the proxy refused" in message
    assert "sesame" not in message


def test_any_other_error_is_one_line_without_secrets():
    text = f"Odd\n{TOKEN} b'Bearer abc' http://me:sesame@proxy/x?Signature=def"
    with pytest.raises(InputError) as caught, asking_hub("No luck"):
        raise RuntimeError(text)
    assert str(caught.value) == "No luck: Odd *** b'Bearer *** http://***@proxy/x?***."
