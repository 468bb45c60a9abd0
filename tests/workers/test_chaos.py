from tests.support.chaos import run_chaos


def test_a_short_chaos_run_loses_nothing(group_stack, scenes_index):
    outcome = run_chaos(group_stack, scenes_index, photos=400, rounds=1)
    assert outcome.items() >= {"lost": 0, "disagreeing": 0, "wrong": 0}.items()
