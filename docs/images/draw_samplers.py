"""Draw the pictures of the samplers page: python docs/images/draw_samplers.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_moons

from baserate.report.resample import plot_changes
from baserate.sampling import Augmenter, Recolour, Rotate, Shift, changes, make_sampler

HERE = Path(__file__).parent
PANELS = {
    "under": ["random-under", "near-miss", "near-miss-3", "cluster-centroids"],
    "cleaning": ["tomek", "enn", "ncl", "cnn"],
    "over": ["smoothed-over", "smote", "borderline-smote", "adasyn"],
}


def draw_samplers(kind, names):
    X, y = make_moons((260, 26), noise=0.27, random_state=3)
    figure = Figure(figsize=(11, 2.9), layout="constrained")
    for axes, name in zip(figure.subplots(1, 4, sharex=True, sharey=True), names, strict=True):
        sampler = make_sampler(name, random_state=0, shrinkage=0.4)
        if kind == "over":
            sampler.set_params(sampling_strategy=0.5)
        plot_changes(axes, changes(X, y, sampler.resample(X, y)), legend=False)
        axes.set(title=name, xlabel="", ylabel="", xticks=[], yticks=[])
    figure.savefig(HERE / f"samplers-{kind}.png", dpi=85)


def draw_digits():
    X, digit = load_digits(return_X_y=True)
    rows = np.concatenate([np.flatnonzero(digit == 3)[:3], np.flatnonzero(digit != 3)[:30]])
    augmenter = Augmenter([Rotate(15), Shift(1), Recolour(0.2)], shape=(8, 8), random_state=0)
    new = augmenter.fit_resample(X[rows], digit[rows] == 3)[0]
    figure = Figure(figsize=(7, 2.3), layout="constrained")
    for seed, line in enumerate(figure.subplots(3, 10)):
        for axes, image in zip(line, new[augmenter.sample_indices_ == seed], strict=True):
            axes.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
            axes.set(xticks=[], yticks=[])
    figure.axes[0].set_title("real", size=10)
    figure.axes[1].set_title("new", size=10)
    figure.savefig(HERE / "samplers-digits.png", dpi=85)


if __name__ == "__main__":
    for kind, names in PANELS.items():
        draw_samplers(kind, names)
    draw_digits()
