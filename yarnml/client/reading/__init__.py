"""Status and logs, of one job or of many."""
