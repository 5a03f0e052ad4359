"""Steps on the workers of a Dask cluster, over a shared folder. Only a run with a cluster imports Dask."""
