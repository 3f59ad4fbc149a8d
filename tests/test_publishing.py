"""What publishing may replace on the Hub, and what it must leave."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import random_model, save
from huggingface_hub import ModelCard
from local_hub import LocalHub, Repo, User
from markdown_it import MarkdownIt

from bimpm_hf.training.card import model_card

PUBLISHING = """
from pathlib import Path
from bimpm_hf.training.publishing import prepare_repository, upload

def finish(folder, repository):
    upload(Path(folder), [path.name for path in Path(folder).iterdir()], repository)
"""


def card_of(labels=("no", "yes"), name="m", f1=0.5, **values):
    config = random_model(id2label=dict(enumerate(labels)), **values)[0].config
    return model_card(config, {"f1": f1}, {}, name, None)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    with LocalHub(folder) as hub, User(hub.env, folder) as user:
        user.run(PUBLISHING)
        yield hub, user


@pytest.fixture
def hub(session):
    vars(session[0]).update(repos={}, refuse_token=False, refuse_rights=False, fail_commits=None)
    return session[0]


@pytest.fixture
def prepare(session, hub):
    def prepare(public=False, outputs=("no", "yes")):
        return session[1].run(f"repository = prepare_repository('m', {public}, {list(outputs)})")

    return prepare


@pytest.fixture
def upload(session, tmp_path):
    def upload(seed):
        folder = save(*random_model(seed=seed, id2label={0: "no", 1: "yes"}), tmp_path / f"run {seed}")
        (folder / "README.md").write_text(card_of(f1=seed / 8))
        return session[1].run(f"finish({str(folder)!r}, repository)")

    return upload


@pytest.fixture
def published(hub, prepare, upload):
    assert (prepare(), upload(1)) == (None, None)
    return hub.repos["someone/m"]


def test_publishing_again_replaces_the_whole_model_and_nothing_else(published, prepare, upload, tmp_path):
    owners = {"LICENSE": b"x", "handler.py": b"x", "plot.png": b"x", "v1/model.safetensors": b"x"}
    stale = ["model.onnx", "onnx/model.onnx", "added_tokens.json", "modules.json", "pytorch_model.bin"]
    stale += ["model-00001-of-00002.safetensors", "model.safetensors.index.json", "training_args.bin", "b.py"]
    published.files |= owners | dict.fromkeys(stale, b"x")
    published.files |= {"modeling_old.py": b"from .a import x", "a.py": b"from .b import x"}
    assert (prepare(), upload(2)) == (None, None)
    assert published.files == owners | {
        path.name: path.read_bytes() for path in (tmp_path / "run 2").iterdir()
    }
    assert published.private


def test_what_the_owner_adds_to_the_card_is_kept(published, prepare, upload):
    card = ModelCard(published.files["README.md"].decode())
    card.data.license, card.data.tags = "mit", [*card.data.tags, "support"]
    card.text = f"Before.\n{card.text}\n## After\n"
    published.files["README.md"] = card.content.replace("\n", "\r\n").encode()
    for seed in (2, 3):
        assert (prepare(), upload(seed)) == (None, None)
    card = ModelCard(published.files["README.md"].decode())
    assert (card.data.license, card.data.tags[-1]) == ("mit", "support")
    assert [result.metric_value for result in card.data.eval_results] == [0.375]
    assert card.text.split() == ["Before.", *ModelCard(card_of(f1=0.375)).text.split(), "##", "After"]


def test_a_repository_made_on_the_web_keeps_its_licence(hub, prepare, upload):
    hub.repos["someone/m"] = repo = Repo({"README.md": b"---\nlicense: mit\n---\n"}, private=True)
    assert (prepare(), upload(1)) == (None, None)
    assert ModelCard(repo.files["README.md"].decode()).data.license == "mit"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"config.json": json.dumps({"model_type": "bert"}).encode()}, "another kind of model"),
        ({"weights.gguf": b"x"}, "another kind of model"),
        ({"README.md": b"My notes"}, "would overwrite"),
        ({"README.md": b"---\nlicense: mit\n---\nMy notes\n\n---\n"}, "would overwrite"),
    ],
)
def test_other_work_is_not_overwritten(files, expected, hub, prepare):
    hub.repos["someone/m"] = Repo(dict(files), private=True)
    assert expected in prepare()
    assert hub.repos["someone/m"].files == files


def test_a_model_of_other_labels_or_an_edited_card_is_not_overwritten(published, prepare):
    assert "other labels ('no', 'yes')" in prepare(outputs=["score"])
    assert prepare(outputs=["no", "yes", "maybe"]) is None
    published.files["README.md"] = published.files["README.md"].replace(b"picks a class", b"finds twins")
    assert "would overwrite" in prepare()


def test_a_change_made_during_training_is_not_overwritten(published, prepare, upload):
    prepare()
    published.history.append(Repo(dict(published.files)))
    published.files["README.md"] = b"My notes"
    assert "has changed meanwhile" in upload(2)
    assert published.files["README.md"] == b"My notes"


def test_public_means_public_and_exposes_nothing_older(hub, prepare, upload):
    prepare()
    assert (prepare(public=True), hub.repos["someone/m"].private) == (None, False)
    assert "is public" in prepare()
    for repo in Repo({"notes.txt": b"x"}, True), Repo({}, True, history=[Repo({"notes.txt": b"x"})]):
        hub.repos["someone/m"] = repo
        assert "would also expose" in prepare(public=True)
        assert repo.private


def test_the_token_and_its_rights_are_checked(session, hub, prepare):
    hub.refuse_rights = True
    assert "check the token's rights" in prepare()
    hub.refuse_token = True
    assert "token is missing or not valid" in prepare()
    session[1].run("import os; token = os.environ.pop('HF_TOKEN')")
    message = prepare()
    session[1].run("os.environ['HF_TOKEN'] = token")
    assert "found none" in message


def test_a_failed_upload_says_why_and_can_be_retried(hub, published, prepare, upload, tmp_path):
    published.files["model.onnx"] = b"x"
    prepare()
    hub.fail_commits = (403, "Private repository storage limit reached")
    reason, _, retry = upload(2).partition("Retry with: ")
    assert "storage is used up" in reason
    hub.fail_commits = None
    program, *arguments = shlex.split(retry)
    subprocess.run([Path(sys.executable).with_name(program), *arguments], env=hub.env, check=True)
    assert published.files == {path.name: path.read_bytes() for path in (tmp_path / "run 2").iterdir()}


def test_labels_stay_text_in_the_card():
    card = card_of(["<b>x</b> -->", "[a](http://b) *c*\n# d `e` ![f](g) _h_\x1b[2J"], name="<i>\n---")
    page = MarkdownIt().render(ModelCard(card).text)
    assert "<li>0: &lt;b&gt;x&lt;/b&gt; --&gt;</li>" in page
    assert r"<li>1: [a](http://b) *c*\n# d `e` ![f](g) _h_\x1b[2J</li>" in page
    assert r"<h1>&lt;i&gt;\n---</h1>" in page


def test_the_card_names_no_folder_that_an_older_config_did():
    sources = ["vectors: acme.txt", "weights: acme-v2", "teacher: someone/big", "teacher: a local model"]
    card = card_of(sources=sources)
    assert "acme" not in card
    assert "- teacher: someone/big\n- teacher: a local model" in card
