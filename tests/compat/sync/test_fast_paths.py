"""The same job with and without shortcuts.py and repeats.py. See fixtures/fast_paths.py."""

import json

import pytest

from tfmigrate_sync.launch.probe import Probe


class WithoutFastPaths(Probe):
    def start(self, task, end_task):
        from tfmigrate_compat.sync import repeats, shortcuts

        shortcuts.for_stage = repeats._Call.of = lambda *_: None


class ReportingFastPaths(Probe):
    def start(self, task, end_task):
        from tfmigrate_compat.sync import repeats, shortcuts

        def reporting(name, function):
            def call(*arguments):
                result = function(*arguments)
                print("REPORT", json.dumps([name, result is not None]))
                return result

            return call

        shortcuts.for_stage = reporting("shortcut", shortcuts.for_stage)
        repeats._Call.run = reporting("repeat", repeats._Call.run)


@pytest.fixture(scope="module")
def fast(reports_of):
    return reports_of("fast_paths.py", probe=ReportingFastPaths())


def test_they_are_taken_except_by_a_step_that_draws_seeded_numbers(fast):
    assert fast["shortcut"] == ([True] * 5 + [False]) * 2
    assert len(fast["repeat"]) > 30


def test_they_change_no_result_and_no_error(fast, reports_of):
    plain = reports_of("fast_paths.py", probe=WithoutFastPaths())
    assert plain.keys() == {"reference", "resource", "unseeded", "seeded", "calls"}
    assert {name: fast[name] for name in plain} == plain
