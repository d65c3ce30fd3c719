"""A patch in pieces."""

import io
import itertools

from hi_codex.control.pages.diff import rows_of
from hi_codex.control.patches import MOST_CHARACTERS, piece_of

PATCH = b"""\
diff --git a/q.sql b/q.sql
old mode 100644
new mode 100755
--- a/q.sql
+++ b/q.sql
@@ -9,2 +19,2 @@ heading
 kept\r
--- a comment
+++ caf\xe9
\\ No newline at end of file
"""


def test_lines_are_numbered_and_none_is_taken_for_a_header():
    rows = rows_of(piece_of(io.BytesIO(PATCH), 0).lines, "q")
    assert [(line.kind, line.old_number, line.new_number, html) for line, html in rows] == [
        ("header", None, None, "old mode 100644"),
        ("header", None, None, "new mode 100755"),
        ("hunk", None, None, "@@ -9,2 +19,2 @@ heading"),
        ("context", 9, 19, "kept␍"),
        ("removed", 10, None, "-- a comment"),
        ("added", None, 20, "++ caf\\xe9"),
        ("remark", None, None, " No newline at end of file"),
    ]


def test_the_pieces_of_a_very_long_line_are_small_and_add_up_to_it():
    patch = "@@ -0,0 +1,2 @@\n+" + "-解" * 200_000 + "\n+last\n"
    pieces = [piece_of(io.BytesIO(patch.encode()), 0)]
    while start := pieces[-1].next_start:
        pieces.append(piece_of(io.BytesIO(patch.encode()), start))
    lines = list(itertools.chain.from_iterable(piece.lines for piece in pieces))
    assert "".join(line.raw for line in lines) == patch
    assert {line.kind for line in lines[1:]} == {"added"} and lines[-1].new_number == 2
    assert max(sum(len(line.raw) for line in one.lines) for one in pieces) < 2 * MOST_CHARACTERS
