"""What a user waits for, and what the launcher costs. `python -m benchmarks.launch [PART…]` runs all, or those."""

import sys

from benchmarks.harness import Table, sandbox
from benchmarks.launch import agent, commands, jobs

PARTS = {
    "startup": commands.startup,
    "four": jobs.four,
    "reading": commands.reading,
    "agent": agent.cost,
    "output": agent.output,
    "hundred": jobs.hundred,
}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()}; choose from {', '.join(PARTS)}.")
    table = Table()
    with sandbox("--set=yarn.nodemanager.resource.cpu-vcores=64") as scratch:  # which a hundred containers need
        for name in names:
            PARTS[name](table, scratch)
    sys.exit(table.missed)


main()
