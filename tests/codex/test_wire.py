"""Codex's command line and its stdout."""

import io
import itertools
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hi_codex.codex import events, stream
from hi_codex.codex.flags import merged, parse_flags
from hi_codex.errors import HiCodexError
from hi_codex.lines import LineSplitter, read_lines


def sorted_out(*layers):
    return [str(flag) for flag in merged(*(parse_flags(one.split(), Path("/w")) for one in layers))]


def test_flags_get_long_names_and_absolute_paths():
    assert sorted_out("-mgpt -s=read-only --json --oss -i a.png b.png,c.png -c x=1 --new 3") == [
        "--model=gpt",
        "--sandbox=read-only",
        "--oss",
        "--image=/w/a.png",
        "--image=/w/b.png",
        "--image=/w/c.png",
        "--config=x=1",
        "--new=3",
    ]


def test_a_later_flag_replaces_one_of_its_kind():
    assert sorted_out("-m a --yolo -c x=1", "--model b -s read-only -c y=2 -c x=1") == [
        "--model=b",
        "--sandbox=read-only",
        "--config=y=2",
        "--config=x=1",
    ]


@pytest.mark.parametrize("words", ["--ephemeral", "--worktree", "resume", "-m", "-s roomy"])
def test_what_cannot_be_passed_on_is_refused_by_name(words):
    with pytest.raises(HiCodexError, match=words.split()[-1]):
        sorted_out(words)


LINES = st.lists(st.text("ab\r\u2028\x85", max_size=12).map(str.encode))


@given(LINES, st.lists(st.integers(0, 200)))
def test_framing_is_the_same_under_any_chunking(lines, cuts):
    data, splitter = b"".join(line + b"\n" for line in lines) + b"torn", LineSplitter(limit=16)
    edges = [0, *sorted(cuts), len(data) + 200]
    found = [line for at, to in itertools.pairwise(edges) for line in splitter.feed(data[at:to])]
    assert found == [line if len(line) <= 16 else b"" for line in lines]


def test_a_file_is_read_on_from_any_offset_that_it_gave():
    lines = [b"x" * size for size in (0, 5, 600_000, 0, 262_143, 1)]
    file = io.BytesIO(b"".join(line + b"\n" for line in lines) + b"torn")
    for index, (_, end) in enumerate(list(read_lines(file))):
        assert [line for line, _ in read_lines(file, end)] == lines[index + 1 :]


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["item.completed", "file_change", "error", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "item", "changes", "error", "usage"]), inner)
    ),
)


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_no_line_breaks_the_decoder(line):
    assert isinstance(stream.decode(line), events.CodexEvent | None)


def test_the_end_of_a_turn_counts_even_if_its_fields_change_shape():
    assert stream.decode(b'{"type":"turn.completed","usage":[1]}') == events.TurnCompleted()
    assert stream.decode(b'{"type":"turn.failed","error":"x"}') == events.TurnFailed("")


@pytest.mark.parametrize(
    ("wrapped", "command"),
    [
        ("/bin/bash -lc 'make test'", "make test"),
        ("/usr/bin/zsh -c ls", "ls"),
        ("""/bin/bash -lc "echo 'a  b'\"""", "echo 'a  b'"),
        ("powershell.exe -Command dir", "powershell.exe -Command dir"),
    ],
)
def test_a_command_is_shown_without_its_shell(wrapped, command):
    line = {"type": "item.started", "item": {"type": "command_execution", "command": wrapped}}
    assert stream.decode(json.dumps(line).encode()).command == command
