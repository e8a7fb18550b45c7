"""Starting jobs and reading them.

A spec goes through `submission`: `validation`, `planning`, `checks`, `packing`, and then `sending`.
News of it comes back through `schedulers`, `reading`, and then `job`.
"""
