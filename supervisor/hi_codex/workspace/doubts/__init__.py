"""What a reviewer should look at before trusting that the checks passed."""
