import json
from html.parser import HTMLParser

from tfmigrate_sync.verify import export, wording
from tfmigrate_sync.verify.verdict import Coverage, Difference, Verdict

MARKUP = "<img src=x onerror='alert(1)'>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_markup_in_names_and_sources_stays_text(write_script):
    script = write_script(f"# {MARKUP}\n", f"{MARKUP}.py")
    coverage = Coverage(errors={MARKUP: {1: 0.0, 2: 1e9}}, curves={"original": {1: 0.0}, "conversion": {1: 0.0}})
    verdict = Verdict("different", script, script, coverage, Difference(2, MARKUP, MARKUP, float("nan"), 0.1))
    page = Page(export.as_html(verdict))
    assert "img" not in page.tags and "polyline" in page.tags
    assert {MARKUP, f"# {MARKUP}", str(script)} <= set(page.texts)
    assert json.loads(export.as_json(verdict))["difference"]["size"] is None


def test_lines_of_helper_files_are_only_counted(tmp_path):
    script, helper = tmp_path / "train.py", tmp_path / "helper.py"
    coverage = Coverage(never_ran={script: [(3, 3), (7, 9)], helper: [(1, 4)]}, helper_files={helper})
    verdict = Verdict("equal", script, script, coverage)
    assert [text for _, text in wording.particulars(verdict)] == [f"{script}: 3, 7-9", "4 lines of 1 helper file"]
    assert json.loads(export.as_json(verdict))["coverage"]["never_ran"][str(helper)] == [[1, 4]]
