"""Publishing a job's branch as a pull request, and following it through CI and review."""
