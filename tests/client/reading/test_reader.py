from yarnml.client.reading.reader import JobReader
from yarnml.client.schedulers.base import Report
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.protocol.status import JobState, JobStatus
from yarnml.web.server import Response, serve


def test_the_master_is_heard_through_a_proxy_that_first_warns_browsers():
    def proxy(request):
        return Response(b"master" if request.headers["Cookie"] == "checked_application_1_1=true" else b"WARNING")

    reader = JobReader(LocalScheduler(), "application_1_1", with_logs=False)
    reader.report = Report(JobStatus("application_1_1", "job", JobState.RUNNING), master_url=serve(proxy))
    assert reader.call_master("orders", {}).body == b"master"
