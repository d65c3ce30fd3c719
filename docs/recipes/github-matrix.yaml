# Does each task of PLAN.md on a runner of its own. See "Past one machine" in ../batches.md.
#
# Set the repository variable HI_CODEX_SOURCE to `hi-codex[codex] @ git+URL`, where URL is the
# address of your copy of hi-codex. A matrix can have at most 256 tasks. If a task changed nothing,
# there is nothing to bundle, and its job fails at that step.
name: Overnight plan
on: workflow_dispatch
permissions:
  contents: read
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      ids: ${{ steps.list.outputs.ids }}
    steps:
      - uses: actions/checkout@v5
      - run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.HI_CODEX_SOURCE }}
      - id: list
        shell: bash
        run: |
          ids=$(hi-codex batch PLAN.md --config ci/codex-agent.json --dry-run --json |
            jq -c '[.tasks[] | select(.dependsOn == []) | .id][:256]')
          echo "ids=$ids" >> "$GITHUB_OUTPUT"
  task:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        id: ${{ fromJSON(needs.plan.outputs.ids) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.HI_CODEX_SOURCE }}
      # GitHub's runners are thrown away after the job. On your own runner, this change would stay.
      - name: Let Codex's sandbox start on Ubuntu
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - id: work
        env:
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
          TASK: ${{ matrix.id }}
        run: |
          hi-codex batch PLAN.md --config ci/codex-agent.json --yes --only "$TASK"
          git bundle create "$RUNNER_TEMP/$TASK.bundle" --branches='hi-codex/batch-*' ^HEAD
      - uses: actions/upload-artifact@v4
        with:
          name: task-${{ matrix.id }}
          path: ${{ runner.temp }}/${{ matrix.id }}.bundle
