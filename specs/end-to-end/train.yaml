name: train-digits
params: {date: null}
files: [train.py]
command: python train.py
roles:
  worker: {memory: 1g}
inputs:
  train: "hdfs:///features/digits/{date}/train"
outputs:
  model: {path: "hdfs:///models/digits-daily/{date}", overwrite: true}  # a version, which the service takes up
