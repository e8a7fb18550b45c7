"""`python -m yarnml.master yarn`, or `… local JOB_ID`, in a folder that holds the plan, the secrets and the key."""

from yarnml.startup import importing

with importing():
    import json
    import os
    import sys
    import traceback
    from pathlib import Path

    import yarnml
    from yarnml.backends.base import Backend
    from yarnml.protocol.codec import decode
    from yarnml.protocol.plan import PLAN_FILE, SECRETS_FILE, JobPlan


def _backend(plan: JobPlan, folder: Path) -> Backend:
    if sys.argv[1] == "local":
        from yarnml.backends.local import LocalBackend

        (folder / SECRETS_FILE).unlink()
        return LocalBackend(plan, sys.argv[2], folder)

    from yarnml.backends.yarn.containers import YarnBackend

    return YarnBackend(plan, folder)


def _run(plan: JobPlan, secrets: dict[str, str], folder: Path) -> None:
    with importing():
        backend = _backend(plan, folder)  # first, so that local agents start while the rest loads

        import asyncio

        from yarnml.hadoop.config import HadoopConfig
        from yarnml.master.kinds import master_for
        from yarnml.web.access import EVERYONE, Viewers

    viewers = Viewers.of(plan.user, plan.acls, HadoopConfig.find()) if sys.argv[1] == "yarn" else EVERYONE
    asyncio.new_event_loop().run_until_complete(master_for(plan)(plan, secrets, backend, folder, viewers).run())


def main() -> None:
    folder = Path.cwd()
    fields = json.loads((folder / PLAN_FILE).read_text())
    if fields["version"] != yarnml.__version__:
        sys.exit(
            f"The job comes from yarnml {fields['version']}, and the site's launcher is of {yarnml.__version__}. "
            "Install that version, or have the bundle made again with `yarnml launcher`."
        )
    plan, secrets = decode(JobPlan, fields), json.loads((folder / SECRETS_FILE).read_text())
    code = 0
    try:
        _run(plan, secrets, folder)
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stderr.flush()
    os._exit(code)  # a thread may be stuck on a file system that no longer answers


main()
