"""Whose changes are whose, when a checkpoint is taken in the middle of a turn."""


def test_work_before_a_fault_is_not_taken_for_the_users(staged):
    later = {"run": "true", "delay": 4}
    script = [{"run": "touch made"}, {"drop": True}, later, {"say": "Done.", "delay": 1}]
    stage = staged(script, {"summary": {"mode": "off"}})
    assert stage.hi("go").code == 0
    assert (stage.record()["fileCount"], stage.record()["editedOutside"]) == (1, [])
