import dataclasses
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from pacbayes import PBGD1, certify
from pacbayes.certificate import Certificate, guarantee_sentence
from pacbayes.claims import Claim, DeltaShare
from pacbayes.report import write_report
from pacbayes.theorems import THEOREMS
from tests.support import blobs, certificate_from

PER_CLASS = {"risk": (0.01, 0.02, 0.01), "kl": (3.0, 4.0, 5.0), "margin": (1.0, 1.0, 2.0)}
PARAMETERS = {
    "langford-seeger": {"margin": 1.0},
    "catoni": {"margin": 2.0, "C": 0.5},
    "langford-seeger-one-against-rest": PER_CLASS,
    "catoni-one-against-rest": {**PER_CLASS, "C": (1.0, 1.0, 1.0)},
    "first-order": {"max_weight": 0.2},
    "tandem": {},
    "binomial": {"errors": 24},
    "compression": {"picked": 20, "still_wrong": 4},
}


def certificate(theorem="binomial", delta=0.05, facts=(), **claimed):
    claim = {
        "n": 600,
        "empirical_risk": 0.04,
        "kl": None if theorem in ("binomial", "compression") else 4.0,
        "parameters": PARAMETERS[theorem],
    }
    known = {"method": "Some method", "n_rows": 1200, "n_reserved": 600, "seed": 0}
    known |= {"data_fingerprint": "sha256:" + "d" * 64, "model_fingerprint": "sha256:" + "e" * 64}
    known |= {"baseline_error": 0.45, **dict(facts)}
    known["predictor"] = "the classifier's predict"
    known |= {
        key: claimed.pop(key) for key in ("predictor", "assumptions", "notices") if key in claimed
    }
    return certificate_from(Claim(theorem=theorem, **claim | claimed), delta=delta, **known)


class Page(HTMLParser):
    def __init__(self, path, *arguments, **options):
        super().__init__()
        self.tags, self.pieces = [], []
        write_report(*arguments, path / "page.html", **options)
        self.feed((path / "page.html").read_text(encoding="utf-8"))
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.mark.parametrize("theorem", THEOREMS)
def test_every_theorem_gets_a_self_contained_page(theorem, tmp_path):
    given = certificate(theorem, assumptions=("Rows are independent.",))
    page = Page(tmp_path, given, verify_command="pacbayes verify m.pbm d.csv")
    for expected in [
        guarantee_sentence(given),
        THEOREMS[theorem].title,
        "Rows are independent.",
        "pacbayes verify m.pbm d.csv",
        given.data_fingerprint,
    ]:
        assert expected in page.text
    assert not any(tag == "script" or {"src", "href"} & set(names) for tag, names in page.tags)
    marked = sum(attributes.get("class") == "wrong" for _, attributes in page.tags)
    assert marked - 1 < 100 * given.bound <= marked
    assert ("on the certified rows 4.0%" in page.text) == (theorem == "binomial")
    assert Certificate.from_json(next(p for p in page.pieces if p.startswith("{"))) == given


def test_the_account_of_delta(tmp_path):
    account = (DeltaShare("the classes", 4), DeltaShare("the priors", 5))
    text = Page(tmp_path, certificate(delta=0.01, delta_account=account)).text
    assert "The classes40.25%" in text
    assert "The priors50.05%" in text
    assert "at most 1% of the certificates" in text


def test_weak_guarantees_and_notices_are_spelt_out(tmp_path):
    assert (
        "no better than guessing"
        in Page(tmp_path, certificate(facts={"baseline_error": 0.01})).text
    )
    assert "This says nothing" in Page(tmp_path, certificate(parameters={"errors": 600})).text
    assert (
        "Take care. Many repeats." in Page(tmp_path, certificate(notices=("Many repeats.",))).text
    )
    assert not any(
        names.get("class") == "caution" for _, names in Page(tmp_path, certificate()).tags
    )


def test_groups_change_what_is_promised(tmp_path):
    text = Page(tmp_path, certificate(facts={"n_groups": 900})).text
    assert "in 900 groups" in text
    assert "new rows get a wrong answer" not in text


@pytest.mark.parametrize("groups", [None, list(range(100)) * 2])
def test_the_python_that_the_page_suggests_rechecks_it(groups, tmp_path, capsys):
    training, test = blobs(seed=0), blobs(seed=1)
    model = PBGD1(kernel="linear", random_state=0).fit(*training, groups=groups)
    tested = certify(model, *test, delta=0.01, groups=groups)
    for given, (X, y), expected in [
        (model.certificate_, training, "Verified."),
        (tested, test, tested.to_json()),
    ]:
        code = next(p for p in Page(tmp_path, given).pieces if p.startswith("import pacbayes"))
        exec(code, {"model": model, "X": X, "y": y, "groups": groups})
        assert expected in capsys.readouterr().out


def test_users_text_stays_text(tmp_path):
    odd = '</pre></title><em class="x">{{ 7 * 7 }} & é'
    given = certificate(
        predictor=odd,
        assumptions=(odd,),
        notices=(odd,),
        delta_account=(DeltaShare(odd, 2),),
        facts={"method": odd},
    )
    page = Page(
        tmp_path,
        given,
        data_name=odd,
        columns=[(odd, odd), ("a\x00\udce9\u202eb", "text")],
        notes=[odd],
        verify_command=odd,
    )
    assert not any(tag == "em" for tag, _ in page.tags)
    assert page.text.count(odd) >= 11
    assert r"a\u0000\udce9\u202eb" in page.text


@pytest.mark.parametrize("bad", [dataclasses.replace(certificate(), bound=0.01), "a model"])
def test_a_refusal_leaves_the_earlier_file(bad, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match=r"altered|expected a Certificate"):
        write_report(bad, path)
    assert path.read_text() == "earlier"


def test_without_the_extra_it_imports_and_gives_the_install_command():
    code = """
import sys
sys.modules["matplotlib"] = sys.modules["jinja2"] = None
from pacbayes.report import KLInversionDisplay, write_report
for call in (lambda: write_report(None, "x"), KLInversionDisplay(risk=0.1, budget=0.1).plot):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.count('pip install ".[plot]"') == 2
