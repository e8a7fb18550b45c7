"""Jobs larger than any sandbox. `python -m benchmarks.scale [agents|coordinator|limits…]`"""

import sys

from benchmarks.harness import Table
from benchmarks.scale import coordinator, crowd

PARTS = {"agents": crowd.two_thousand, "coordinator": coordinator.cost_of_an_event, "limits": crowd.ten_thousand}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {unknown.pop()}; choose from {', '.join(PARTS)}.")
    table = Table()
    for name in names:
        PARTS[name](table)
    sys.exit(table.missed)


main()
