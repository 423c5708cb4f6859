"""Wall time of the samplers against imbalanced-learn, both warm and both on every core.

python -m benchmarks.samplers cleaning combined condensed others awkward scaling memory cold
python -m benchmarks.samplers real --data FOLDER
python -m benchmarks.samplers large-alone                       # without the peer
python -m benchmarks.samplers large-tomek large-enn large-ncl   # the peer takes minutes for each
"""

import argparse
import sys
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from imblearn import combine, over_sampling, under_sampling

from baserate.neighbors import Clusters, Points
from baserate.sampling import SAMPLERS, make_sampler
from benchmarks.harness import duration, print_table, run_process, seconds
from benchmarks.sampler_data import clustered, duplicated, overlapping, text

CLEANERS = ["tomek", "enn", "ncl", "all-knn", "oss"]
OTHERS = [
    *("random-under", "near-miss", "near-miss-2", "near-miss-3", "random-over", "smoothed-over"),
    *("smote", "smote-nc", "smote-n", "borderline-smote", "borderline-smote-2", "adasyn"),
    "kmeans-smote",
]
COMBINED = ["smote-enn", "smote-tomek", "cluster-centroids"]
FITTED = ["svm-smote", "instance-hardness"]
EVERY = [*CLEANERS, "repeated-enn", "cnn", *COMBINED, *OTHERS, *FITTED]
AWKWARD = {
    "200 × 10": lambda: overlapping(200, 10, 20),
    "balanced, 3,000 × 30": lambda: overlapping(3000, 30, 1500),
    "2,000 × 500": lambda: overlapping(2000, 500, 100),
    "text, 3,000 × 20,000": lambda: text(3000, 20_000, 150),
    "70% duplicates, 5,000 × 30": lambda: duplicated(5000, 30, 250),
}
# The peer needs minutes for CNN beyond a few hundred rows, and dense copies of the text.
SMALL_ONLY = {"cnn", "instance-hardness"}
DENSE_ONLY = {"smoothed-over", "smote-nc", "smote-n"}


def peer_sampler(name, jobs):
    kind, preset = SAMPLERS[name]
    home = next(home for home in (under_sampling, over_sampling, combine) if hasattr(home, kind))
    sampler = getattr(home, kind)(**preset)
    shared = {"random_state": 0, "n_jobs": jobs}
    return sampler.set_params(**{key: shared[key] for key in sampler.get_params() if key in shared})


def pair(name, X, peer_jobs=-1):
    """Both samplers, and the input that suits them."""
    samplers = make_sampler(name, random_state=0), peer_sampler(name, peer_jobs)
    settings = {
        "smote-nc": {"categorical_features": [0, 1, 2]},
        "kmeans-smote": {"cluster_balance_threshold": 0.005},  # or the peer finds no cluster
    }
    for sampler in samplers:
        sampler.set_params(**settings.get(name, {}))
    if name in ("smote-nc", "smote-n"):
        X, coded = X.copy(), slice(3 if name == "smote-nc" else None)
        X[:, coded] = np.rint(X[:, coded]).clip(-4, 4)
    return samplers, X


def timed(sampler, X, y, budget):
    """Seconds and the last output, which is None if the sampler refuses the input."""
    outputs = [None]

    def run():
        outputs[0] = None
        with suppress(ValueError, RuntimeError):
            outputs[0] = sampler.fit_resample(X, y)

    return seconds(run, repeats=9, budget=budget), outputs[0]


def warm_up():
    import sklearn.ensemble  # noqa: F401  The peer loads it on import.

    X, y = overlapping(700, 20, 70)
    for name in ("tomek", "enn", "near-miss-2", "cluster-centroids", "smote"):
        for rows in (X, text(700, 500, 70)[0]):
            for sampler in pair(name, rows)[0]:
                timed(sampler, rows, y, budget=1e-9)


def inertia(output, X, y):
    centres = Points.of(output[0][output[1] == 0])
    return Clusters.around(centres, Points.of(X[y == 0])).squared_distances.sum()


def compare(title, X, y, names):
    for name in names:
        (ours, peer), rows = pair(name, X)
        mine, our_output = timed(ours, rows, y, budget=0.5 + 2e-6 * len(y))
        theirs, peer_output = timed(peer, rows, y, budget=0.3)
        if peer_output is None:
            remark = "the peer refuses"
        elif name == "cluster-centroids":
            remark = f"inertia {inertia(our_output, X, y) / inertia(peer_output, X, y) - 1:+.1%}"
        elif name in ("tomek", "enn", "near-miss", "near-miss-2"):
            differ = len(np.setxor1d(ours.sample_indices_, peer.sample_indices_))
            remark = f"{differ} rows differ" if differ else "same rows"
        else:
            remark = ""
        yield title, name, duration(theirs), duration(mine), f"{theirs / mine:,.1f}×", remark


def simulated(shapes, rows, positives, names):
    for shape in shapes:
        yield from compare(f"{shape.__name__}, {rows:,} × 30", *shape(rows, 30, positives), names)


def real(folder):
    for name, most in (("covertype_4v2", None), ("shuttle", None), ("kdd99_rare", 30_000)):
        table = pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None)
        table = table if most is None else table.sample(most, seed=0)
        X = table.drop("target").select(pl.selectors.numeric()).to_numpy(order="c").astype(float)
        title = f"{name.partition('_')[0]}, {len(X):,} × {X.shape[1]}"
        yield from compare(title, X, table["target"].to_numpy(), ["tomek", "enn"])


def awkward():
    """Ratios only. A dash is a case that was left out, or that one side refuses."""
    inputs = [make() for make in AWKWARD.values()]
    for name in EVERY:
        cells = []
        for X, y in inputs:
            skipped = (name in SMALL_ONLY and len(y) > 200) or (
                name in DENSE_ONLY and not isinstance(X, np.ndarray)
            )
            if not skipped:
                # On small inputs joblib only slows the peer, whose search uses every core anyway.
                samplers, rows = pair(name, X, peer_jobs=None)
                (mine, ours), (theirs, peer) = (timed(each, rows, y, 0.12) for each in samplers)
            cells.append("–" if skipped or not (ours and peer) else f"{theirs / mine:,.1f}×")
        yield name, *cells


def scaling(shapes):
    for shape in shapes:
        inputs = [shape(rows, 30, 300) for rows in (30_000, 300_000)]
        for name in ("tomek", "enn", "ncl", "oss", "cnn", "near-miss", "smote", "smote-tomek"):
            small, large = (timed(make_sampler(name, random_state=0), *d, 0.5)[0] for d in inputs)
            yield shape.__name__, name, duration(small), duration(large), f"{large / small:.1f}×"


def large_alone(shapes):
    for shape in shapes:
        X, y = shape(284_807, 30, 492)
        times = (timed(make_sampler(name), X, y, 1.2)[0] for name in ("tomek", "enn", "ncl"))
        yield shape.__name__, *map(duration, times)


def memory():
    """NumPy reports its arrays to tracemalloc, and so does Numba."""
    X, y = clustered(50_000, 30, 500)
    for name in (name for name in EVERY if name not in FITTED):
        (sampler, _), rows = pair(name, X)
        tracemalloc.start()
        output = sampler.fit_resample(rows, y)[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield name, f"{peak / 2**20:.1f} MiB", f"{(peak - output.nbytes) / X.nbytes:.2f}"


def cold():
    work = (
        "import numpy as np; from {} import EditedNearestNeighbours as Sampler; "
        "X = np.random.default_rng(0).normal(size=(1000, 10)); "
        "Sampler().fit_resample(X, np.arange(1000) < 50)"
    )
    for module in ("imblearn.under_sampling", "baserate.sampling"):
        runs = [run_process([sys.executable, "-c", work.format(module)])[0] for _ in range(2)]
        yield module, duration(min(runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+")
    parser.add_argument("--data", type=Path, help="the folder with covertype, shuttle and kdd99")
    parser.add_argument("--shape", choices=["overlapping", "clustered"], help="default: both")
    arguments = parser.parse_args()
    shapes = [s for s in (overlapping, clustered) if arguments.shape in (None, s.__name__)]
    versus = ["Input", "Sampler", "imbalanced-learn", "baserate", "Ratio", "Result"]
    medium, large = (partial(simulated, shapes, *size) for size in ((50_000, 500), (284_807, 492)))
    parts = {
        "cleaning": (versus, medium([*CLEANERS, "repeated-enn"])),
        "combined": (versus, medium(COMBINED)),
        "others": (versus, medium(OTHERS)),
        "condensed": (versus, simulated(shapes, 10_000, 100, ["cnn"])),
        **{f"large-{name}": (versus, large([name])) for name in ("tomek", "enn", "ncl")},
        "large-alone": (["Input", "tomek", "enn", "ncl"], large_alone(shapes)),
        "real": (versus, real(arguments.data)),
        "awkward": (["Sampler", *AWKWARD], awkward()),
        "scaling": (["Input", "Sampler", "30,000 rows", "300,000 rows", "Growth"], scaling(shapes)),
        "memory": (["Sampler", "Peak", "Beyond the output, in inputs"], memory()),
        "cold": (["Module", "Fresh process"], cold()),
    }
    warnings.simplefilter("ignore")
    warm_up()
    for part in arguments.parts:
        print_table(*parts[part])


if __name__ == "__main__":
    main()
