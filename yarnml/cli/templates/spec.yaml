# `yarnml validate spec.yaml` checks this file, and `yarnml schema` describes every key to an editor.
name: $name
framework: $framework
code: .  # this folder becomes each task's working directory
python: $python
params: {steps: 200}  # change one with -p steps=1000
command: python train.py --steps {steps}
roles:
  worker: {instances: 2, memory: 2g, gpus: 0}
# inputs:
#   train: hdfs:///data/train  # a task finds it in $$YARNML_INPUT_TRAIN
# outputs:
#   model: {path: "hdfs:///models/$name", overwrite: true}  # gets what tasks write into $$YARNML_OUTPUT_MODEL
