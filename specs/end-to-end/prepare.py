"""Turns the digits into features: `spark-submit prepare.py 20261229`. See docs/end-to-end.md."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.appName("prepare-digits").getOrCreate()
for name in ("train", "test"):
    digits = spark.read.parquet(f"hdfs:///data/digits/{name}.parquet").where(F.size("pixels") == 64)
    features = F.transform("pixels", lambda pixel: pixel / 16).alias("features")
    rows = digits.select(F.monotonically_increasing_id().alias("id"), features, "label")
    rows.repartition(4).write.parquet(f"hdfs:///features/digits/{sys.argv[1]}/{name}", mode="overwrite")
