"""Submitting to YARN or to this machine: each takes a spec through its plan, checks and packing, and sends it."""
