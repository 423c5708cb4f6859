"""Exact neighbour search on arrays, dense or sparse, with missing values and categories."""

from baserate.neighbors.clusters import Clusters, cluster_means, k_means
from baserate.neighbors.farthest import farthest
from baserate.neighbors.index import Index, Neighbours
from baserate.neighbors.points import Points

__all__ = ["Clusters", "Index", "Neighbours", "Points", "cluster_means", "farthest", "k_means"]
