import pytest

from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config.schema import Retry
from hi_codex.records.run_record import Ending
from hi_codex.run.faults.retry import RetryPolicy, Wait
from hi_codex.run.state import FaultStreak

PASSING = Fault(FaultClass.PASSING, "stream disconnected")
LIMIT = Fault(FaultClass.USAGE_LIMIT, "usage limit")
DAY = 86_400


class policy:
    """The retry policy, with the streak that the run would keep for it."""

    def __init__(self, random=0.0, max_wait=DAY, **retry):
        self.at = lambda now: RetryPolicy(Retry(**retry), max_wait, now, random)
        self.progressed()

    def progressed(self):
        self.streak = FaultStreak()

    def decide(self, fault, now):
        decision = self.at(now).decide(fault, self.streak)
        self.streak = getattr(decision, "streak", self.streak)
        return decision


def pauses(policy, fault, most=50):
    """The seconds of each pause until it gives up, on a clock that the pauses move."""
    seconds = []
    while isinstance(decision := policy.decide(fault, sum(seconds)), Wait):
        seconds.append(decision.seconds)
        assert len(seconds) <= most
    return seconds, decision


def test_backoff_doubles_up_to_its_cap_and_then_gives_up():
    seconds, ending = pauses(policy(retries=7), PASSING)
    assert seconds == [5, 10, 20, 40, 80, 120, 120]
    assert ending.exit_code == 1


def test_jitter_survives_the_cap():
    assert pauses(policy(random=1.0, retries=7), PASSING)[0][-1] == 90


def test_progress_starts_the_count_again():
    patient = policy(retries=1)
    for _ in range(3):
        assert patient.decide(PASSING, 0) == Wait(PASSING, 5, FaultStreak({PASSING.kind: 1}))
        patient.progressed()


def test_patience_goes_on_at_the_longest_backoff():
    assert pauses(policy(retries=2, patience="5m"), PASSING)[0] == [5, 10, 120, 120, 120]


@pytest.mark.parametrize(
    ("kind", "retries"),
    [
        ("unknown", 2),
        ("context", 1),
        ("token_race", 1),
        ("safety", 0),
        ("sign_in", 0),
        ("billing", 0),
        ("set_up", 0),
    ],
)
def test_other_faults_get_few_retries_whatever_the_patience(kind, retries):
    seconds, _ = pauses(policy(patience="6h"), Fault(FaultClass(kind), "message"))
    assert len(seconds) == retries


def test_a_stated_delay_is_honoured():
    assert policy().decide(Fault(FaultClass.PASSING, "429", retry_at=111), 100).seconds == 11


def test_a_limit_costs_no_retry():
    strict = policy(retries=1)
    for _ in range(5):
        assert strict.decide(Fault(FaultClass.USAGE_LIMIT, "", retry_at=900), 0).seconds == 900
    assert isinstance(strict.decide(PASSING, 0), Wait)


def test_a_limit_with_no_time_is_probed_at_growing_intervals_until_max_wait():
    seconds, ending = pauses(policy(max_wait=7200), LIMIT)
    assert seconds == [5, 20, 80, 320, 1280, 1800, 1800, 1800]
    assert ending.exit_code == 3


def test_a_reset_beyond_max_wait_says_when_to_resume():
    ending = policy().decide(Fault(FaultClass.USAGE_LIMIT, "", retry_at=3 * DAY), 0)
    assert isinstance(ending, Ending)
    assert (ending.exit_code, "Resume after" in ending.reason) == (3, True)
