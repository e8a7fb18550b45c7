# Asynchronous parameter-server training on a topic, with as many workers as it takes to keep up:
#   yarnml sandbox up --kafka && eval "$(yarnml sandbox env)"
#   python specs/kafka/produce.py "$KAFKA_SERVERS" --rate 500 &
#   yarnml submit specs/kafka/spec.yaml -p servers="$KAFKA_SERVERS"
# `yarnml stop ID` ends it with a checkpoint, from which the same command goes on. specs/serve serves what it publishes.
name: digits-stream
framework: tensorflow
code: .
params:
  servers: null
  topic: digits
  models: hdfs:///models/digits-live
  checkpoints: hdfs:///checkpoints/digits-stream
  every: 30
command: python train.py --models {models} --every {every}
roles:
  ps:     {memory: 1500m}
  worker: {min_instances: 1, max_instances: 4, memory: 1500m, autoscale: {shrink_after: 1m}}
inputs:
  digits:
    kafka: {servers: "{servers}", topic: "{topic}", bad_records: skip}
checkpoints: "{checkpoints}"
restarts: {on_failure: 3}
env:
  TF_CPP_MIN_LOG_LEVEL: 2
