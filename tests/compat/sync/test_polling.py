from tfmigrate_compat.sync.polling import Polling


def first_report(polling, between=lambda: None, what=lambda _: "step"):
    """The second at which a worker that looks once a second is first taken to be waiting."""
    for second in range(60):
        if polling.note_look(what(second), second):
            return second
        between()
    return None


def test_the_same_look_over_and_over_is_waiting():
    assert first_report(Polling()) == 4


def test_looks_at_different_things_are_not():
    assert first_report(Polling(), what=lambda second: second) is None


def test_a_worker_that_trains_or_evaluates_between_looks_keeps_its_place():
    polling = Polling()
    assert first_report(polling, polling.note_step) is None
    polling = Polling()
    polling.note_step()
    assert first_report(polling, polling.note_other_work) is None


def test_a_worker_that_only_ever_evaluates_is_given_longer():
    polling = Polling()
    assert first_report(polling, polling.note_other_work) == 10
