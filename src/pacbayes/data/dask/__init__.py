"""All that knows Dask. The rest of the package imports these names and no others."""

from pacbayes.data.dask.cluster import run_tasks, to_memory
from pacbayes.data.dask.inputs import open_aligned
from pacbayes.data.dask.partitions import open_on_cluster

__all__ = ["open_aligned", "open_on_cluster", "run_tasks", "to_memory"]
