"""Holding a plan against the cluster and its files, so that a job that could not work is never sent."""
