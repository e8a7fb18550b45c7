"""Whatever runs jobs, as a client sees it."""
