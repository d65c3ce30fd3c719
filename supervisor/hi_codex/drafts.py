"""The names of files that hi-codex is still writing. In a workspace, they are nobody's work."""

DRAFT_SUFFIX = ".hi-codex-draft"
DRAFT_NAME = ".hi-codex-restoring"  # an undo's, which is fixed so that the next undo can remove it
DRAFTS = (DRAFT_SUFFIX, DRAFT_NAME)  # a draft's path ends in one of these
