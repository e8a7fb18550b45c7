from yarnml.cli.text import titled_links
from yarnml.protocol.status import JobState, JobStatus


def test_links_have_the_titles_that_the_manual_gives_them():
    links = {"yarn": "a", "page": "b", "tensorboard": "c", "tb_port": "d"}
    status = JobStatus("local_1", "job", JobState.RUNNING, links=links)
    assert titled_links(status) == {"YARN": "a", "Page": "b", "TensorBoard": "c", "TB_PORT": "d"}
