"""Gathering what a job ships."""
