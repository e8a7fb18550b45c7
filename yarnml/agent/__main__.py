"""`python -m yarnml.agent --NAME=VALUE…`, as only a backend runs it. It does without argparse, to start sooner."""

from yarnml.startup import importing

with importing():
    import asyncio
    import os
    import sys
    from pathlib import Path

    from yarnml.agent.agent import Agent
    from yarnml.agent.dial import MasterNotFound, dial
    from yarnml.protocol.messages import Hello
    from yarnml.protocol.ports import PortRange


async def _serve(options: dict[str, str]) -> int:
    try:
        connection = await dial(options["master"], PortRange.parse(options["ports"]), options["job"], Path.cwd())
    except MasterNotFound as error:
        print(error, file=sys.stderr)
        return 1
    hello = Hello(options["container"], options["role"], options["host"], int(options["master-attempt"]))
    await Agent(connection, hello, Path.cwd(), Path(options["logs"])).serve()
    return 0


def main() -> None:
    options = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[1:])
    code = asyncio.new_event_loop().run_until_complete(_serve(options))
    sys.stderr.flush()
    os._exit(code)  # a thread may still be unpacking files that nobody wants any more


main()
