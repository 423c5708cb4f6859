"""Wall time of the samplers against imbalanced-learn, both warm and both on every core.

python -m benchmarks.samplers cleaning combined skewed others awkward frames
python -m benchmarks.samplers condensed scaling memory
python -m benchmarks.samplers real --data FOLDER
python -m benchmarks.samplers large   # the peer takes minutes: see --only and --without-peer
"""

import argparse
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from imblearn import combine, over_sampling, under_sampling

from baserate.neighbors import Clusters, Points
from baserate.sampling import SAMPLERS, make_sampler
from benchmarks.harness import duration, print_table, seconds
from benchmarks.sampler_data import clustered, duplicated, five_classes, overlapping, skewed, text

CLEANERS = ["tomek", "enn", "ncl", "all-knn", "oss"]
OTHERS = [
    *("random-under", "near-miss", "near-miss-2", "near-miss-3", "random-over", "smoothed-over"),
    *("smote", "smote-nc", "smote-n", "borderline-smote", "borderline-smote-2", "adasyn"),
    "kmeans-smote",
]
NEAR_MISSES = [name for name in OTHERS if name.startswith("near-miss")]
COMBINED = ["smote-enn", "smote-tomek", "cluster-centroids"]
FITTED = ["svm-smote", "instance-hardness"]
EVERY = [*CLEANERS, "repeated-enn", "cnn", *COMBINED, *OTHERS, *FITTED]
QUICK = {"random-under", "random-over", "smote", "smoothed-over", "near-miss", "adasyn"}
SLOW = {"cnn", "instance-hardness"}  # The peer needs minutes for CNN beyond a few hundred rows.
DENSE_ONLY = {"smoothed-over", "smote-nc", "smote-n"}


def in_pandas(X, y):
    """Every third column holds integers."""
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.astype(dict.fromkeys(frame.columns[::3], "int64")), pd.Series(y)


def in_polars(X, y):
    return pl.from_pandas(in_pandas(X, y)[0]), pl.Series(y)


def with_levels(X, y):
    levels = np.random.default_rng(0).integers(10_000, size=(len(y), 3)).astype(str)
    frame = pd.DataFrame(levels, dtype="category").join(pd.DataFrame(X).add_prefix("x"))
    return frame.rename(columns=str), y


def but(*left_out):
    return set(EVERY).difference(*left_out)


# For each input: how it is made, the container that it is put in, and the samplers to try.
AWKWARD = {
    "200 × 10": (partial(overlapping, 200, 10, 20), None, but()),
    "2,000 × 500": (partial(overlapping, 2000, 500, 100), None, but(SLOW)),
    "Text": (partial(text, 3000, 20_000, 150), None, but(SLOW, DENSE_ONLY, {"cluster-centroids"})),
    "Duplicates": (partial(duplicated, 5000, 30, 250), None, but(SLOW)),
    "Balanced": (partial(overlapping, 3000, 30, 1400), None, but(SLOW, FITTED)),
    "5 classes": (partial(five_classes, 4000, 12, 1200), None, but(SLOW)),
    "10 positives": (partial(clustered, 20_000, 5, 10), None, but(SLOW)),
    "100,000 positives": (partial(clustered, 300_000, 4, 100_000), None, QUICK | {"tomek"}),
}
FRAMES = {
    f"{library}, {rows:,} × {width:,}": (partial(clustered, rows, width, rare), container, names)
    for library, container in (("pandas", in_pandas), ("Polars", in_polars))
    for rows, width, rare, names in (
        (200, 10, 20, but(SLOW)),
        (500, 1000, 50, but(SLOW, FITTED, {"smote-n"})),
        (50_000, 20, 500, QUICK),
    )
} | {"10,000 levels": (partial(clustered, 6000, 3, 300), with_levels, {"smote-nc", "smote-n"})}


class ThroughNumPy:
    """The peer takes no Polars frames, so its user converts them both ways."""

    def __init__(self, sampler):
        self.sampler = sampler

    def fit_resample(self, X, y):
        rows, labels = self.sampler.fit_resample(X.to_numpy(), y.to_numpy())
        return pl.from_numpy(rows, X.columns, orient="row").cast(X.schema), pl.Series(labels)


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

    first = seconds(run, repeats=1)
    if first > 2:
        return first, outputs[0]
    # The other library's threads may still spin, or Python collect its garbage, during a call.
    return min(first, seconds(run, 8, max(budget, 1.5 * first))), outputs[0]


def warm_up():
    import sklearn.ensemble  # noqa: F401  The peer loads it on import.

    X, y = overlapping(700, 20, 70)
    for name in ("tomek", "enn", "near-miss-2", "cluster-centroids", "smote"):
        for rows in (X, text(700, 500, 70)[0]):
            for sampler in pair(name, rows)[0]:
                timed(sampler, rows, y, budget=1e-9)
    make_sampler("smote").fit_resample(*in_pandas(*overlapping(700, 300, 70)))


def inertia(output, X, y):
    centres = Points.of(output[0][output[1] == 0])
    return Clusters.around(centres, Points.of(X[y == 0])).squared_distances.sum()


def compare(title, X, y, names, arguments):
    for name in (name for name in names if name in arguments.only):
        (ours, peer), rows = pair(name, X)
        mine, our_output = timed(ours, rows, y, budget=0.5 + 2e-6 * len(y))
        if arguments.without_peer:
            yield title, name, "", duration(mine), "", ""
            continue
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


def simulated(shapes, arguments, rows, positives, names):
    for shape in shapes:
        title = f"{shape.__name__}, {rows:,} × 30"
        yield from compare(title, *shape(rows, 30, positives), names, arguments)


def real(arguments):
    for name, most in (("covertype_4v2", None), ("shuttle", None), ("kdd99_rare", 30_000)):
        table = pl.read_csv(arguments.data / f"{name}.csv.gz", infer_schema_length=None)
        table = table if most is None else table.sample(most, seed=0)
        X = table.drop("target").select(pl.selectors.numeric()).to_numpy(order="c").astype(float)
        title = f"{name.partition('_')[0]}, {len(X):,} × {X.shape[1]}"
        yield from compare(title, X, table["target"].to_numpy(), ["tomek", "enn"], arguments)


def ratio(name, X, y, container):
    # On small inputs joblib only slows the peer, whose search uses every core anyway.
    (ours, peer), rows = pair(name, X, peer_jobs=None)
    given = container(rows, y) if container else (rows, y)
    peer = ThroughNumPy(peer) if container is in_polars else peer
    (mine, our_output), (theirs, peer_output) = (timed(each, *given, 0.06) for each in (ours, peer))
    return f"{theirs / mine:,.1f}×" if our_output and peer_output else "–"


def ratios(cases, only):
    """A dash is a case that was left out, or that one side refuses."""
    inputs = [(*make(), container, names) for make, container, names in cases.values()]
    for name in only:
        cells = [ratio(name, *given) if name in names else "–" for *given, names in inputs]
        if set(cells) != {"–"}:
            yield name, *cells


def ratio_table(cases, arguments):
    chosen = {title: case for title, case in cases.items() if arguments.input in title}
    return ["Sampler", *chosen], ratios(chosen, arguments.only)


def scaling(shapes):
    for shape in shapes:
        inputs = [shape(rows, 30, 300) for rows in (30_000, 300_000)]
        for name in ("tomek", "enn", "ncl", "oss", "cnn", "near-miss", "smote", "smote-tomek"):
            small, large = (timed(make_sampler(name, random_state=0), *d, 0.5)[0] for d in inputs)
            yield shape.__name__, name, duration(small), duration(large), f"{large / small:.1f}×"


def memory():
    """NumPy reports its arrays to tracemalloc, and so does Numba."""
    X, y = clustered(50_000, 30, 500)
    for name in (name for name in EVERY if name not in FITTED):
        (sampler, _), rows = pair(name, X)
        shares = []
        for given in ((rows, y), in_pandas(rows, y)):
            sampler.fit_resample(given[0][:5000], given[1][:5000])  # loads the kernels
            tracemalloc.start()
            output = sampler.fit_resample(*given)[0]
            shares.append((tracemalloc.get_traced_memory()[1] - 8 * output.size) / X.nbytes)
            tracemalloc.stop()
        yield name, *(f"{share:.2f}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+")
    parser.add_argument("--data", type=Path, help="the folder with covertype, shuttle and kdd99")
    parser.add_argument("--shape", choices=["overlapping", "clustered"], help="default: both")
    parser.add_argument("--only", nargs="+", choices=EVERY, default=EVERY, metavar="SAMPLER")
    parser.add_argument("--without-peer", action="store_true")
    parser.add_argument("--input", default="", help="of awkward and frames, those with this text")
    arguments = parser.parse_args()
    shapes = [s for s in (overlapping, clustered) if arguments.shape in (None, s.__name__)]
    versus = ["Input", "Sampler", "imbalanced-learn", "baserate", "Ratio", "Result"]
    sized = partial(simulated, shapes, arguments)
    medium = partial(sized, 50_000, 500)
    parts = {
        "cleaning": (versus, medium([*CLEANERS, "repeated-enn"])),
        "combined": (versus, medium(COMBINED)),
        "others": (versus, medium(OTHERS)),
        "skewed": (versus, simulated([skewed], arguments, 50_000, 500, NEAR_MISSES)),
        "condensed": (versus, sized(10_000, 100, ["cnn"])),
        "large": (versus, sized(284_807, 492, ["tomek", "enn", "ncl"])),
        "real": (versus, real(arguments)),
        "awkward": ratio_table(AWKWARD, arguments),
        "frames": ratio_table(FRAMES, arguments),
        "scaling": (["Input", "Sampler", "30,000 rows", "300,000 rows", "Growth"], scaling(shapes)),
        "memory": (["Peak beyond the output, in inputs", "NumPy", "pandas"], memory()),
    }
    warnings.simplefilter("ignore")
    warm_up()
    for part in arguments.parts:
        print_table(*parts[part])


if __name__ == "__main__":
    main()
