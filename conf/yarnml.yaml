# Site settings for yarnml. Copy this file to /etc/yarnml or to the cluster's Hadoop configuration folder, and
# uncomment what you need. Any key of a spec may have its default here.

## Defaults for specs

# queue: ml
# node_label: gpu

# python: {path: /opt/ml/bin/python}   # an interpreter that every node has, in place of shipping the user's

# env:
#   OMP_NUM_THREADS: 4

# roles:                               # applies to the specs that have a role of this name
#   worker: {memory: 8g, vcores: 4}

# timeouts:
#   queue: 6h
#   hold: 2m                           # how long a part of a gang is held with no more arriving
#   start: 15m

# network:
#   interface: 10.1.0.0/16             # or a name, such as ib0
#   master_ports: 40000-40099          # one for each job whose master is on the node
#   task_ports: 40100-40999            # one for each task on the node

# master: {memory: 1g}

## For site files alone

# limits:                              # for one job; a user's own site file can only tighten these
#   gpus: 32
#   tasks: 500
#   run_time: 7d
#   queues: [ml, research]
#   cache: 200g                        # of data on each node, for a job and for a user; 10g unless set

# history: hdfs:///var/yarnml/history  # hdfs dfs -chmod 1777 it; the default is .yarnml/jobs in each user's home

# launcher: hdfs:///apps/yarnml/launcher-0.1.0.tar.gz   # from `yarnml launcher`, run on your oldest glibc

# driver:
#   java_options: [-Djava.io.tmpdir=/var/tmp]
#   keep: false   # end it with each command
