"""What a synchronous step means. Worker i's gradient is i + 1, so the mean is 2. See fixtures/steps.py."""

import pytest

both_kinds = pytest.mark.parametrize("kind", ["", "_resource"])


@pytest.fixture(scope="module")
def seen(reports_of):
    return reports_of("steps.py", ps=2, workers=3)


@both_kinds
def test_fetches_show_the_values_before_the_update_unless_they_depend_on_it(seen, kind):
    steps = [[1, 0, 10, 20, 20], [2, 1, 8, 16, 16, 6], [3, 2, 6, 12, 12, 4], [4, 3, 4, 8, 8, 2]]
    assert seen["fetches" + kind] == [[*steps, ["int64", "int64", "float32"]]] * 3


@both_kinds
def test_other_writes_go_in_worker_order_and_are_over_when_any_run_returns(seen, kind):
    assert seen["ordered_writes" + kind] == [[[0, 123, 123, 123, 0, -2], [123, 123123, 123123, 123123, -2, -4]]] * 3


@both_kinds
def test_a_gradient_may_use_the_result_of_its_own_write(seen, kind):
    assert seen["gradient_from_write" + kind] == [pytest.approx([-(1 + 4 + 9) / 3, 3])] * 3


@both_kinds
def test_minimize_under_the_update_ops_of_batch_norm(seen, kind):
    moving_mean = 0.0
    for batch_mean in [1, 2, 3] * 2:
        moving_mean = (moving_mean + batch_mean) / 2
    assert seen["batch_norm" + kind] == [pytest.approx([-4, moving_mean])] * 3


def test_workers_compute_at_once_although_they_write_in_turn(seen):
    assert seen["gradients_at_once"] == [pytest.approx([5, -2, 2.125], abs=1e-4)] * 3


def test_loops_may_follow_a_write_and_the_update(seen):
    assert seen["loop_after_write"] == [[128, -3, 123], [128, -3, 123], [192, -3, 123]]


def test_strings_pass_unchanged_from_before_the_update_to_after_it(seen):
    assert seen["summary_around_the_update"] == [[0, 1]] * 3


def test_the_learning_rate_is_the_first_workers_whether_fed_or_a_variable(seen):
    assert seen["rates"] == [[-22, -2200, -3, 6]] * 3


def test_one_optimizer_may_follow_another_within_a_run(seen):
    assert seen["chained_optimizers"] == [[2, -1, 1]] * 3


def test_each_of_two_optimizers_sees_the_others_update(seen):
    assert seen["alternating_optimizers"] == [[-19, 46, 4]] * 3


def test_a_step_sees_what_its_worker_assigned_since_the_last(seen):
    assert seen["own_assignment_between_steps"] == [8] * 3


def test_writes_between_steps_go_in_worker_order_too(seen):
    assert seen["writes_between_steps"] == [[1, 1231, 123123], [12, 12312, 123123], [123, 123123, 123123]]


def test_with_more_gradients_than_workers_the_first_workers_give_the_extra_ones(seen):
    total = (10 + 11 + 20 + 21 + 30) / 5 + (12 + 13 + 22 + 23 + 31) / 5
    steps, weights = zip(*seen["more_gradients_than_workers"], strict=True)
    assert steps == ([0, 1, 1, 2], [0, 1, 1, 2], [1, 2])
    assert weights == pytest.approx([-total] * 3)


def test_a_backup_worker_holds_nobody_up_and_its_stale_gradient_is_dropped(seen):
    assert seen["backup_worker"] == [[[1, 2, 3], -4.5], [[1, 2, 3], -4.5], [[3], -4.5]]


def test_the_rest_go_on_without_a_worker_that_waits_for_them_on_a_queue(seen):
    assert seen["uneven_with_done_queue"] == [-2 - 2.5] * 3


def test_a_barrier_that_all_pass_keeps_them_in_step(seen):
    assert seen["barrier_between_epochs"] == [[2, -4]] * 3


def test_an_error_in_the_update_reaches_all_and_one_in_a_turn_only_its_worker(seen):
    everyone = ["FailedPreconditionError"]
    assert [raised for raised, *_ in seen["failures"]] == [everyone, [*everyone, "InvalidArgumentError"], everyone]
    assert [values for _, *values in seen["failures"]] == [[2, -4, 2]] * 3


def test_tokens_runners_and_slots_still_work_and_no_variable_is_added(seen):
    assert seen["old_attributes"] == [[[1, 2, 3], 2, ["momentum"], ["w", "global_step", "Momentum"]]] * 3


def test_the_argument_order_of_0x_means_a_sum_and_a_vector_of_steps(seen):
    assert seen["summing_by_position"] == [[True, [1, 1, 1], -6]] * 3


def test_a_session_outside_the_cluster_aggregates_its_own_gradients(seen):
    assert seen["session_of_its_own"] == [[[0, 1, 1, 2], -2 * gradient] for gradient in (1, 2, 3)]


def test_variables_without_a_device_stay_each_workers_own(seen):
    assert seen["variables_without_a_device"] == [0.5, 1, 1.5]


def test_is_training_knows_updates_from_other_writes(seen):
    assert seen["training_is_recognised"][0] == [[True] * 4, [False] * 4]
