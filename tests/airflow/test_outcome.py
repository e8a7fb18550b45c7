import pytest

from yarnml.airflow.outcome import is_worth_a_look
from yarnml.protocol.service import Refusal, ReplicaStatus, ServiceStatus
from yarnml.protocol.status import JobState, JobStatus, TaskState, TaskStatus

TASKS = [TaskStatus("serve:0", TaskState.RUNNING)]


@pytest.mark.parametrize(
    ("tasks", "service", "is_over"),
    [
        ([], None, False),
        (TASKS, ServiceStatus(replicas=[ReplicaStatus("serve:0")]), False),
        (TASKS, ServiceStatus(replicas=[ReplicaStatus("serve:0", healthy=True)]), True),
        (TASKS, ServiceStatus(refused=[Refusal("1", 0, "it exited")]), True),
        (TASKS, None, True),
    ],
    ids=["no master yet", "starting", "healthy", "its only version is refused", "it has no service"],
)
def test_a_deferred_task_wakes_when_its_service_serves_or_never_will(tasks, service, is_over):
    job = JobStatus("id", "job", JobState.RUNNING, tasks=tasks, services={"serve": service} if service else {})
    assert (is_worth_a_look(job.to_dict(), "serving"), is_worth_a_look(job.to_dict(), "end")) == (is_over, False)
