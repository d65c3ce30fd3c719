"""Real Codex on a real, small model. The model need not be clever; the record must be true."""

import msgspec
import pytest

from hi_codex.records.run_record import RunRecord
from tests.rig import needs

pytestmark = pytest.mark.real_model
QUESTION = "What is the capital of France?"


@pytest.mark.timeout(900)  # the first run downloads 270 MB
def test_a_run_on_a_real_model_has_a_true_outcome_and_a_whole_record(staged, tmp_path):
    program = needs.program("llama-server")
    from tests.rig import small_model

    # Codex's own instructions alone would fill this model's context.
    (instructions := tmp_path / "instructions.md").write_text("You are a helpful assistant.")
    extra = f"""
        model_context_window = {small_model.CONTEXT_TOKENS}
        model_instructions_file = "{instructions}"
        include_permissions_instructions = false
        skills.bundled.enabled = false
        web_search = "disabled"
    """
    stage = staged([], {"summary": {"mode": "facts"}}, model="smollm2", extra=extra)
    with small_model.serving(program, small_model.write_gguf(tmp_path / "model.gguf")) as port:
        config = stage.codex_home / "config.toml"
        config.write_text(config.read_text().replace(f":{stage.model.port}/", f":{port}/"))
        answered = stage.hi(QUESTION, seconds=300)
        generated = small_model.tokens_generated(port)
        # It has no tools that it can use, so whatever it claims, this check cannot pass.
        check = ("--until", "test -s capital.txt", "--max-turns", "1")
        unproven = stage.hi("Say that you have written capital.txt.", *check, seconds=300)

    first, second = (msgspec.convert(record, RunRecord) for record in stage.records())
    assert (answered.code, first.outcome, first.verified) == (0, "finished", False)
    assert answered.stdout.strip() == first.last_reply.strip() != ""
    assert (first.goal, first.model, first.sandbox) == (QUESTION, "smollm2", "workspace-write")
    assert (first.turns, first.attempts, first.files, first.settled) == (1, 1, [], True)
    assert first.usage.output_tokens == generated > 0
    assert first.context_tokens == first.usage.total > generated
    assert first.session_id in stage.rollouts()[0].name
    summary = (stage.workspace / "miruns" / first.id / "summary.md").read_text()
    assert QUESTION in summary and f"{first.usage.total:,} tokens" in summary

    assert (unproven.code, second.outcome, second.verified) == (3, "spent", False)
    endings = [
        one["type"] for one in stage.notices() if one["type"] in ("run.completed", "run.failed")
    ]
    assert (endings, stage.turns) == (["run.completed", "run.failed"], [])
