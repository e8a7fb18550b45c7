name: score-digits
params: {date: null}
files: [score.py]
command: [python, score.py, "hdfs:///scores/digits/{date}"]
roles:
  worker: {instances: 2, memory: 1g, restart: alone}
inputs:
  rows: {path: "hdfs:///features/digits/{date}/test", cache: none}
  model: {path: "hdfs:///models/digits-daily/{date}", mode: copy}
