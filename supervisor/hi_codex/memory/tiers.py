"""How lessons other than global rules age: from the warm tier to the cold, then the archive."""

from hi_codex.memory.ledger import DAY, Ledger, Lesson

WARM_PER_PROJECT = 30
COLD_LESSONS = 100
ARCHIVE_DAYS = 90


def move_down(ledger: Ledger, now: float) -> None:
    """Move the oldest down from each tier that overflows, and archive what has long been cold."""
    oldest_first = sorted(ledger.lessons.values(), key=lambda lesson: lesson.touched)
    warm: dict[str, list[Lesson]] = {}
    for lesson in oldest_first:
        if lesson.tier == "warm":
            warm.setdefault(lesson.project, []).append(lesson)
    for lessons in warm.values():
        for lesson in lessons[:-WARM_PER_PROJECT]:
            lesson.tier = "cold"
    cold = [lesson for lesson in oldest_first if lesson.tier == "cold"]
    for place, lesson in enumerate(reversed(cold)):
        if place >= COLD_LESSONS or now - lesson.touched > ARCHIVE_DAYS * DAY:
            lesson.tier = "archive"
