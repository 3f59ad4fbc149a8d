import json
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import ODD_PAIRS, random_model, save

from bimpm_hf import InputError, Matcher
from bimpm_hf.cli import main


def test_an_effect_is_the_score_lost_without_the_word(trained):
    matcher = Matcher(trained)
    result = matcher.explain("Where is my Zzyzx?", "退款 order")
    assert result.words == [["Where", "is", "my", "Zzyzx", "?"], ["退", "款", "order"]]
    pairs = [
        ("Where is my Zzyzx?", "退款 order"),
        ("Where is my ?", "退款 order"),
        ("Where is my Zzyzx?", "款 order"),
    ]
    whole, *without = matcher.predict(pairs)[:, 1]
    assert (result.label, result.score) == ("duplicate", pytest.approx(whole, abs=1e-5))
    assert [result.effects[0][3], result.effects[1][0]] == pytest.approx(whole - np.array(without), abs=1e-5)
    assert np.shape(result.alignment) == (5, 3)


def test_a_sentence_aligns_with_itself(trained):
    assert np.diag(Matcher(trained).explain("how do i pay", "how do i pay").alignment) == pytest.approx(
        1, abs=1e-5
    )


@pytest.mark.parametrize("pair", ODD_PAIRS)
def test_odd_pairs_are_explained(trained, pair):
    result = Matcher(trained).explain(*pair)
    assert [len(side) for side in result.effects] == [len(side) for side in result.words]
    assert f"{result.score:.3f}" in result.to_html()
    assert f"{result.score:.3f}" in result.to_text()


def test_text_stays_text(tmp_path):
    label = "<script>alert(1)</script>\x1b[2J"
    result = Matcher(save(*random_model(id2label={0: "no", 1: label}), tmp_path)).explain(
        '<b>"a"</b> \x1b[2J', "&lt;"
    )
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(result.to_html())
    assert not tags & {"script", "b", "link", "img"}
    assert '<b>"a"</b>' in "".join(texts).replace(" ", "")
    assert "\x1b" not in result.to_text(colour=False)


def test_a_text_past_the_limit_is_refused(trained):
    with pytest.raises(InputError, match="at most 200 words"):
        Matcher(trained).explain("my " * 201, "order")


def test_the_command_gives_data_and_a_page(trained, tmp_path, capsys):
    assert (
        main(
            ["explain", str(trained), "my order", "an order", "--json", "--output", str(tmp_path / "a.html")]
        )
        == 0
    )
    result = Matcher(trained).explain("my order", "an order")
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    assert (tmp_path / "a.html").read_text() == result.to_html()
