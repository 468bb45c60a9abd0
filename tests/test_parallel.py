import threading

from geotag.parallel import map_in_order


def test_a_slow_item_holds_up_neither_the_threads_nor_more_than_a_bounded_number_of_outcomes():
    passed, taken = threading.Event(), []

    def work(number):
        if number == 100:
            passed.set()
        return number if number or passed.wait(30) else None

    outcomes = map_in_order(work, (taken.append(number) or number for number in range(1000)), 2)
    assert next(outcomes) == 0
    assert len(taken) <= 128
    assert list(outcomes) == list(range(1, 1000))
