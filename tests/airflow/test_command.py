"""What needs no Airflow. The rest is among the services' tests."""

import socket

import pytest

import yarnml.airflow
from yarnml.airflow import command
from yarnml.errors import ClusterError


def test_a_kill_that_gets_no_answer_still_ends(write, monkeypatch):
    monkeypatch.setattr(command, "_QUESTION_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        entry = f"<property><name>yarn.resourcemanager.webapp.address</name><value>{address}</value></property>"
        conf = write("conf/yarn-site.xml", f"<configuration>{entry}</configuration>").parent
        with pytest.raises(ClusterError, match="`yarnml kill` had no answer in 1s"):
            command.Command({"HADOOP_CONF_DIR": str(conf)}, print).ask("kill", "application_1_1")


def test_a_spec_on_stdin_is_checked_from_the_given_folder(write, tmp_path):
    write("dags/code/train.py")
    run = command.Command({}, print).tell
    assert run("validate", "-", stdin='{"command": "a", "code": "code"}', folder=tmp_path / "dags")["problems"] == []
    with pytest.raises(ClusterError, match='did you mean "command"'):
        run("validate", "-", stdin='{"comand": "a"}')


def test_without_airflow_the_error_gives_the_install_command():
    with pytest.raises(ImportError, match=r"pip install 'yarnml\[airflow\]'"):
        _ = yarnml.airflow.YarnmlOperator
