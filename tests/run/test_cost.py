"""What a job costs, and a budget in dollars."""

import json

import pytest
from genai_prices import Usage as Published
from genai_prices import calc_price

from hi_codex.codex.events import Usage
from hi_codex.codex.user_config import is_on_plan
from hi_codex.records.run_record import RunRecord
from hi_codex.records.spending import spending_of, summed
from hi_codex.status.cost import cost_of
from tests.batch.backlog import shown, states, write_own_file, write_plan

PRICE = {"input": 100, "cachedInput": 10, "output": 1000}
DONE = {"say": "Done."}


def record_of(model, *requests, **fields):
    spending = summed(spending_of(model, usage) for usage in requests)
    return RunRecord(id="R", cwd="/", usage=sum(requests, Usage()), spending=spending, **fields)


@pytest.mark.parametrize("model", ["gpt-6.1-sol", "gpt-5.5", "gpt-5.3-codex"])
def test_the_cost_is_that_of_each_request_by_the_published_table(model):
    requests = [Usage(size, 900, size // 2, 700) for size in (9000, 200_000, 200_000, 300_000)]
    expected = sum(
        calc_price(
            Published(
                input_tokens=one.input_tokens,
                output_tokens=one.output_tokens,
                cache_read_tokens=one.cached_tokens,
                cache_write_tokens=one.cache_write_tokens,
            ),
            model,
            provider_id="openai",
        ).total_price
        for one in requests
    )
    assert cost_of(record_of(model, *requests)).dollars == pytest.approx(float(expected), abs=1e-6)


def test_no_price_is_guessed():
    usage = Usage(10_000, 1000, 5000)
    assert cost_of(record_of("gpt-6.1-sol-mine", usage)).amount == "unknown"
    assert cost_of(RunRecord(id="R", cwd="/", usage=usage, model="gpt-5.5")).amount == "unknown"
    priced = record_of("mine", usage, prices={"mine": PRICE}, on_plan=True)
    assert cost_of(priced).text == "$1.55 (the API price of the same work)"
    priced.usage += Usage(7)
    assert cost_of(priced).amount == "at least $1.55"


@pytest.mark.parametrize(
    ("auth", "expected"),
    [({"tokens": {"account_id": "a"}}, True), ({"OPENAI_API_KEY": "k", "tokens": None}, False)],
)
def test_a_plan_is_told_from_a_key(scratch_home, auth, expected):
    (scratch_home / ".codex").mkdir()
    (scratch_home / ".codex/auth.json").write_text(json.dumps(auth))
    assert is_on_plan([]) is expected


def test_a_budget_in_dollars_counts_cached_input_and_side_calls(staged):
    step = {"run": "touch a", "tokens": 10_000, "cached": 9000}
    stage = staged([step, step, {"hang": 600}, DONE], {"summary": {"mode": "model"}}, model="mine")
    refused = stage.hi("go", "--max-cost", "1")
    assert (refused.code, '"prices": {"mine"' in refused.stderr, stage.turns) == (2, True, [])

    stage.configure(prices={"mine": PRICE})
    stopped = stage.hi("--resume", "--max-cost", "$0.30")
    assert (stopped.code, "--max-cost 0.84" in stopped.stderr) == (3, True), stopped
    stage.script = [DONE]
    assert stage.hi("--resume", "--max-cost", "5").code == 0
    small_requests = 1 + len(stage.audits) + len(stage.asides)
    assert small_requests > 1
    dollars = 2 * 0.21 + small_requests * 0.12
    assert shown(stage)["cost"]["dollars"] == pytest.approx(dollars)
    assert all(f"${dollars:.2f}" in stage.hi(command).stdout for command in ("show", "report"))


def test_a_budget_in_dollars_bounds_a_whole_batch(staged):
    settings = {"summary": {"mode": "off"}, "prices": {"mine": PRICE}}
    stage = staged(write_own_file, settings, model="mine")
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    result = stage.hi("batch", "plan.md", "--max-cost", "0.2")
    assert (result.code, "--max-cost 0.48" in result.stdout) == (3, True), result
    assert list(states(stage).values())[-1] == "pending"
