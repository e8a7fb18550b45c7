"""The manual says what the product does."""

import dataclasses
import re
from pathlib import Path

import pytest

import yarnml as api
from docs import reference
from tests.support.interface import python_names
from yarnml.client.validation import validate
from yarnml.protocol.status import EXIT_CODES, Trial
from yarnml.spec.load import Flags
from yarnml.spec.model import Checkpoints, Input, Network, Restarts, Site
from yarnml.spec.tune import Tune

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "text",
    [text for path in PAGES for text in re.findall(r"```yaml\n(.*?)```", path.read_text(), re.DOTALL)],
    ids=lambda text: text[:20],
)
def test_every_spec_that_is_shown_is_valid(text, write, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "token")
    monkeypatch.setenv("HOME", str(write("home/.db-password", "password").parent))
    params = dict.fromkeys(re.findall(r"(\w+): null", text), "given")
    assert validate(write("spec.yaml", text), Flags(params, searches=None)).roles


def test_the_site_file_is_valid_with_everything_uncommented(site, write):
    settings = (ROOT / "conf/yarnml.yaml").read_text().partition("\n\n")[2]
    site(re.sub(r"^# ", "", settings, flags=re.MULTILINE))
    job = validate(write("spec.yaml", "command: train"), Flags())
    assert (job.site.model_fields_set, job.roles["worker"].memory) == (set(Site.model_fields), 8192)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("site.md", [*Site.model_fields, *Network.model_fields]),
        ("api.md", [*api.__all__, *api.checkpoint.__all__]),
        ("recovery.md", Restarts.model_fields),
        ("tuning.md", [*Tune.model_fields, *(field.name for field in dataclasses.fields(Trial))]),
        ("data.md", Input.model_fields),
        ("checkpoints.md", Checkpoints.model_fields),
    ],
)
def test_a_topics_page_has_each_of_its_names_in_a_table(name, words):
    first_cells = " ".join(re.findall(r"^\| ([^|]*) \|", page(name), re.MULTILINE))
    assert [word for word in words if not re.search(rf"`{word}\b", first_cells)] == []


def test_every_public_name_is_in_the_manual():
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", "".join(path.read_text() for path in PAGES), re.DOTALL))
    names = {re.split(r"[( ]", line)[0].rpartition(".")[2] for line in python_names()}
    assert names - set(re.findall(r"\w+", code)) <= {"__init__"}


def test_the_references_are_what_the_code_says():
    assert [path.name for path, text in reference.pages().items() if path.read_text() != text] == [], "Run `make docs`."


def test_troubleshooting_quotes_only_real_messages_and_has_every_cause():
    source = "".join(path.read_text() for path in ROOT.glob("yarnml/**/*.py"))
    source = re.sub(r'"\n +f?"', "", source)  # a message may span lines
    text = page("troubleshooting.md").partition("\n## ")[2]
    phrases = [part.strip() for quoted in re.findall(r"(?m)^\| `([^`]+)`", text) for part in quoted.split("…")]
    assert [phrase for phrase in phrases if phrase not in source] == []
    assert [kind for kind in EXIT_CODES if f"`{kind}`" not in text] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text().partition("## Manual")[2])
    assert sorted(listed) == [path.name for path in PAGES[1:]]


def test_the_causes_are_listed_with_their_exit_codes():
    listed = re.findall(r"^\| `(\w+)` \| (\d) \|", page("commands.md").partition("## Causes")[2], re.MULTILINE)
    assert {kind: int(code) for kind, code in listed} == EXIT_CODES
