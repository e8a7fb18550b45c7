# Three ranks over gloo. First build the environment, with the script that `yarnml init horovod` writes:
# sh build.sh ~/horovod
name: digits-horovod
framework: horovod
code: .
python: {conda: ~/horovod}
command: python train.py
roles:
  worker: {instances: 3, memory: 1g}
inputs:
  digits: hdfs:///data/digits
outputs:
  model: {path: "hdfs:///models/horovod", overwrite: true}
