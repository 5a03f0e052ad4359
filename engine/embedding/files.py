"""Vectors written for other programs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from engine.arrays import Vectors

SUFFIXES = (".parquet", ".csv", ".kv", ".bin", ".txt", ".vec")
WORD2VEC_SUFFIXES = (".bin", ".txt", ".vec")
BLOCK_PERSONS = 1 << 17


def column_names(width: int) -> list[str]:
    return [f"d{dimension}" for dimension in range(width)]


def write_vectors(path: Path, keys: pl.Series, vectors: Vectors) -> None:
    """Write the persons who have a vector, in the format that the suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        with path.open("wb") as file:
            for number, block in enumerate(_blocks(keys, vectors)):
                block.write_csv(file, include_header=not number)
    elif suffix == ".parquet":
        import pyarrow.parquet

        schema = next(_blocks(keys, vectors)).to_arrow().schema
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for block in _blocks(keys, vectors):
                writer.write_table(block.to_arrow())
    else:
        from gensim.models import KeyedVectors

        embedded = ~np.isnan(vectors[:, 0])
        keyed = KeyedVectors(vectors.shape[1])
        keyed.add_vectors(keys.filter(embedded).to_list(), vectors[embedded])
        keyed.allocate_vecattrs(["count"], [int])  # gensim orders a word2vec file by it
        if suffix in WORD2VEC_SUFFIXES:
            keyed.save_word2vec_format(str(path), binary=suffix == ".bin")
        else:
            with path.open("wb") as file:  # given a name, gensim would spread it over several files
                keyed.save(file)


def _blocks(keys: pl.Series, vectors: Vectors) -> Iterator[pl.DataFrame]:
    for start in range(0, len(keys), BLOCK_PERSONS):
        values = vectors[start : start + BLOCK_PERSONS]
        block = pl.DataFrame(values, column_names(vectors.shape[1]), orient="row")
        yield block.insert_column(0, keys.slice(start, BLOCK_PERSONS).alias("id")).filter(
            pl.col("d0").is_not_nan()
        )
