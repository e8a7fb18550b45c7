"""Spark prepares the digits, and yarnml trains, scores and serves. See docs/end-to-end.md."""

from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

from yarnml.airflow import YarnmlOperator

DATE = "{{ dag_run.run_after | ds_nodash }}"

with DAG("digits", schedule=None, max_active_runs=1, default_args={"yarnml_conn_id": "hadoop"}) as dag:
    chain(
        BashOperator(task_id="prepare", bash_command=f"spark-submit prepare.py {DATE}", cwd=str(Path(__file__).parent)),
        YarnmlOperator(task_id="train", spec="train.yaml", parameters={"date": DATE}),
        YarnmlOperator(task_id="score", spec="score.yaml", parameters={"date": DATE}),
        YarnmlOperator(
            task_id="serve",
            spec="../serve/spec.yaml",
            parameters={"models": "hdfs:///models/digits-daily"},
            until="serving",
            deferrable=True,
            poll_interval=5,
        ),
    )
