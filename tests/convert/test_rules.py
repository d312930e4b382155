"""Each rule has a script before and after conversion in fixtures/. UPDATE_FIXTURES=1 writes the latter anew."""

import os
import shutil
from pathlib import Path

import pytest

from tfmigrate_sync.convert.rules import all_rules

FIXTURES = Path(__file__).with_name("fixtures")
RULES = [rule.__name__.rpartition(".")[2] for rule in all_rules()]


@pytest.mark.parametrize("rule", RULES)
def test_converts_its_fixture_to_an_equal_script(rule, convert_script, tmp_path, pytestconfig):
    for data in (FIXTURES / rule).glob("*.csv"):
        shutil.copy(data, tmp_path)
    result = convert_script(FIXTURES / rule / "before.py")
    expected = FIXTURES / rule / "after.py"
    if os.environ.get("UPDATE_FIXTURES"):
        expected.write_text(result.text, encoding="utf-8")
    assert result.text == expected.read_text(encoding="utf-8")
    if RULES.index(rule) % 4 == 0 or not pytestconfig.option.markexpr:  # without the slow tests, a sample is verified
        result.assert_equal()


def test_every_rule_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "convert.md").read_text(encoding="utf-8")
    assert [rule for rule in RULES if f"| `{rule}` |" not in manual] == []
