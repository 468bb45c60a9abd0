from tests.support.chaos import Chaos


def test_a_short_chaos_run_loses_and_revives_nothing(group_stack, scenes_index):
    outcome = Chaos(group_stack, scenes_index, labeled_a_pause=9).run(photos=400, rounds=1)
    faults = ("lost", "disagreeing", "wrong", "revived", "stale or missing", "uncommitted")
    assert {name: outcome[name] for name in faults} == dict.fromkeys(faults, 0)
