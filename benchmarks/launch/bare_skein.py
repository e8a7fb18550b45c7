"""The baseline: N containers under skein with its defaults. `bare_skein.py N MIB COMMAND [--kept]`."""

import sys
import time

import skein


def main(count: int, mib: int, command: str, *, is_kept: bool) -> None:
    worker = skein.Service(skein.Resources(memory=mib, vcores=1), command, instances=count)
    with skein.Client.from_global_driver() if is_kept else skein.Client() as client:
        application = client.submit(skein.ApplicationSpec({"worker": worker}))
        while (report := client.application_report(application)).final_status == "UNDEFINED":
            time.sleep(0.1)
    sys.exit(report.final_status != "SUCCEEDED")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], is_kept="--kept" in sys.argv)
