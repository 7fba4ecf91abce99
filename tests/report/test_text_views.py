import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ctrprep.report.markdown import render_markdown
from ctrprep.report.plots import number_axis
from ctrprep.report.terminal import render_terminal
from tests.support.manifests import bare_manifest, full_manifest


def parse(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)


def structure(markdown):
    return [(token.type, [child.type for child in token.children or ()]) for token in parse(markdown)]


@pytest.mark.parametrize("render", [render_markdown, render_terminal])
def test_the_summary_has_verdict_cause_and_figures(tmp_path, render):
    manifest = full_manifest(tmp_path)
    text = render(manifest)
    assert "blocked" in text.splitlines()[0].lower()
    auc = manifest.monitors["text"].values["auc"]
    for part in (
        "Too many bad rows",
        "4,000 rows, 7 rejected",
        "text.csv:4711",
        f"{auc:.4f}",
        "2.4e-07",
        "2.5 s",
    ):
        assert part in text


@pytest.mark.parametrize("render", [render_markdown, render_terminal])
def test_an_accepted_day_says_who_and_why(render):
    acceptance = {"by": "ops", "reason": "holiday traffic", "at": "2026-12-25T00:00:00Z", "fingerprint": ""}
    assert "Accepted by ops: holiday traffic" in render(bare_manifest(verdict="ready", acceptance=acceptance))


def test_users_text_cannot_steer_a_terminal(tmp_path):
    assert all(map(str.isprintable, render_terminal(full_manifest(tmp_path, "\x1b[2J\r\x9b")).split("\n")))


def test_users_text_cannot_change_the_markdown(tmp_path):
    hostile = "- **a** | [b](http://c) <img src=x> `d` ~~e~~ _f_\n# g"
    plain = structure(render_markdown(full_manifest(tmp_path)))
    assert structure(render_markdown(full_manifest(tmp_path, hostile))) == plain


@given(st.text("\\`*_[]()<>&#!|~-+=.:/1a ", min_size=1).filter(lambda text: text.strip() == text))
def test_markdown_shows_text_as_it_is(text):
    [shown] = parse(render_markdown(bare_manifest(reason=text)))[4].children
    assert (shown.type, shown.content) == ("text", text)


@given(st.floats(0, 1e6, width=32), st.floats(0, 1e6, width=32))
def test_an_axis_covers_its_range_with_a_few_ticks(low, span):
    axis = number_axis("", low, low + span)
    assert axis.low <= low + 1e-6 and low + span <= axis.high + 1e-3
    assert 2 <= len(axis.ticks) <= 8
