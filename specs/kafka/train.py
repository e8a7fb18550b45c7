"""Each worker reads the topic at its own pace, and applies its gradients on the parameter server without waiting.

That is TensorFlow's between-graph replication. Under ParameterServerStrategy the chief would have to read for all.
"""

import argparse
import os
import time

import numpy as np
import tensorflow.compat.v1 as tf

import yarnml.data
import yarnml.models
from yarnml import checkpoint, task

BATCH = 32


class Classifier:
    def __init__(self, cluster: tf.train.ClusterSpec, server: tf.distribute.Server, index: int) -> None:
        worker = f"/job:worker/task:{index}"
        with tf.device(tf.train.replica_device_setter(worker_device=worker, cluster=cluster)):
            self.variables = {"w": tf.Variable(tf.zeros((64, 10))), "b": tf.Variable(tf.zeros(10))}
            self.variables["step"] = step = tf.train.create_global_step()
            self._pixels, self._labels = tf.placeholder(tf.float32, (None, 64)), tf.placeholder(tf.int64, (None,))
            logits = self._pixels / 16 @ self.variables["w"] + self.variables["b"]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self._labels, logits=logits))
            self._update = step, loss, tf.train.GradientDescentOptimizer(0.5).minimize(loss, step)
        self.session = tf.Session(server.target, config=tf.ConfigProto(device_filters=["/job:ps", worker]))

    def start_from(self, last: checkpoint.Checkpoint | None) -> None:
        saved = np.load(last.folder / "state.npz") if last else {}
        values = {self.variables[name].initializer.inputs[1]: value for name, value in saved.items()}
        self.session.run(tf.global_variables_initializer(), values)

    def wait_for_the_chief(self) -> None:
        print("Waiting for the chief to set the variables")
        unset = tf.report_uninitialized_variables()
        while self.session.run(unset).size:
            time.sleep(0.2)

    def learn(self, batch: dict[str, np.ndarray]) -> tuple[int, float]:
        step, loss, _ = self.session.run(self._update, {self._pixels: batch["pixels"], self._labels: batch["label"]})
        return step, loss


def save(model: Classifier, digits: yarnml.data.Stream, models: str) -> None:
    # The position is taken first. Whatever it calls consumed is then in the weights, though workers go on meanwhile.
    with checkpoint.save(model.session.run(model.variables["step"])) as folder:
        digits.save_position(folder)
        state = model.session.run(model.variables)
        np.savez(folder / "state.npz", **state)
    with yarnml.models.publish(models) as folder:
        np.savez(folder / "weights.npz", w=state["w"], b=state["b"])
    print(f"Saved and published step {state['step']}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--models", required=True, help="the folder to publish versions in")
    parser.add_argument("--every", type=float, required=True, help="seconds between them")
    options = parser.parse_args()
    tf.disable_eager_execution()
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    server = tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, protocol="grpc")
    if resolver.task_type == "ps":
        server.join()

    model, last = Classifier(resolver.cluster_spec(), server, resolver.task_id), checkpoint.latest()
    if is_chief := os.environ["YARNML_IS_CHIEF"] == "1":
        model.start_from(last)
    else:
        model.wait_for_the_chief()
    digits = yarnml.data.open("digits", columns=["pixels", "label"], even=False, shuffle=True, position=last)
    saved_at = time.monotonic()
    for batch in digits.to_numpy(BATCH):  # until the job is stopped or resized
        step, loss = model.learn(batch)
        task.report(step, loss=loss)
        if is_chief and time.monotonic() - saved_at > options.every:
            save(model, digits, options.models)
            saved_at = time.monotonic()
    if is_chief:
        save(model, digits, options.models)


if __name__ == "__main__":
    main()
