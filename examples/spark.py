"""Score a Spark data frame: python spark.py MODEL PAIRS.csv

MODEL is starter, a Hub id, or a folder that every worker can read. Needs pyspark and Java.
"""

import sys
from collections.abc import Iterator

import pyarrow
from pyspark.sql import SparkSession

from bimpm_hf import Matcher

matcher = Matcher(sys.argv[1])


def score(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
    for batch in batches:
        pairs = list(zip(batch["question1"].to_pylist(), batch["question2"].to_pylist(), strict=True))
        scores = matcher.predict(pairs).reshape(len(pairs), -1)[:, -1]
        yield batch.append_column("score", pyarrow.array(scores))


spark = SparkSession.builder.getOrCreate()
frame = spark.read.csv(sys.argv[2], header=True, escape='"').fillna("").select("question1", "question2")
frame.repartition(2).mapInArrow(score, "question1 string, question2 string, score float").show(5, truncate=40)
