"""A job's inputs, as the submitter plans them and as an agent describes them to its task."""

from dataclasses import dataclass, field

LISTINGS = "listings"  # the folder in a container with a file for each input
DATA_SETTINGS = "YARNML_DATA"  # the variable with `DataSettings`, as JSON
FAILURE_SUFFIX = ".failure"  # of the file beside a mount that says why it has ended
KAFKA_SCHEME = "kafka://"
KAFKA_FORMATS = ("json", "arrow", "raw")
LOAD = "load"  # the metric that an autoscaled role follows. An input's name and a dot may come before it
DEFAULT_CACHE_MIB = 10 << 10

# What the launcher can read by itself. Any other scheme needs a package, and perhaps the job's secrets.
_BUILT_IN = ("hdfs:", "viewfs:", "file:", "/")


@dataclass(frozen=True)
class KafkaPlan:
    servers: str
    topic: str
    group: str | None = None  # that the offsets are mirrored to
    since: float | None = None  # the time of the first records to read; None for the earliest
    bad_records: str = "fail"  # or skip, or the URL of a folder
    lost_offsets: str = "fail"  # or skip
    settings: dict[str, str] = field(default_factory=dict)  # librdkafka's
    secrets: dict[str, str] = field(default_factory=dict)  # more of those, each with the variable that has its value

    @property
    def url(self) -> str:
        return f"{KAFKA_SCHEME}{self.servers}/{self.topic}"


@dataclass(frozen=True)
class InputPlan:
    url: str
    format: str | None = None
    mode: str = "stream"
    cache: str = "job"
    kafka: KafkaPlan | None = None

    @property
    def is_built_in(self) -> bool:
        return self.url.startswith(_BUILT_IN)


@dataclass(frozen=True)
class DataSettings:
    listings: str
    job_cache: str
    node_cache: str
    most_cache_mib: int | None = None  # the site's limit
    inputs: dict[str, InputPlan] = field(default_factory=dict)
