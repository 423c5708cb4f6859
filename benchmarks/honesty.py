"""Whether the figures that `fit` reports hold on new rows, over tables of many structures.

    python -m benchmarks.honesty RESULTS.jsonl --tables 20

Each table's result is appended to the file, and a second run goes on where the first stopped.
"""

import argparse
import json
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import baserate as br
from benchmarks.harness import print_table
from benchmarks.honesty_later import LATER
from benchmarks.honesty_tables import FIRST, TARGET, draw
from benchmarks.honesty_untuned import UNTUNED

STRUCTURES = {structure.__name__: structure for structure in (*FIRST, *LATER, *UNTUNED)}
AREAS = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


def measure(structure: str, number: int, learner: str | None) -> dict:
    """Fit one table at the defaults, and set what the report says beside what fresh rows give."""
    drawn = draw(STRUCTURES[structure], number)
    options = {"target": TARGET, "jobs": 1, **drawn.options}
    options |= {"learner": learner} if learner else {}
    model = br.fit(drawn.table, **options)
    tested, y = model.record.measured, drawn.fresh[TARGET].to_numpy()
    chances = model.probabilities(drawn.fresh, 1)
    findings = model.record.prepared.dependence.findings
    result = {
        "structure": structure,
        "number": number,
        "has_skill": drawn.has_skill,
        "claims_skill": bool(tested.ranking.skill.shown),
        "found": [finding.kind for finding in findings],
        "log_loss": log_loss(y, chances),
    }
    for name, area in AREAS.items():
        result[name] = _limits(model.figures["metrics"][name]) | {"fresh": area(y, chances)}
    if point := model.figures["operating_point"]:
        flags = model.rule.apply(chances).flag
        result["recall"] = _limits(point["recall"]) | {"fresh": float(flags[y].mean())}
    if structure == "independent":
        # With no finding, the option changes nothing that the learner is given.
        plain = br.fit(drawn.table, **options, independent=True) if findings else model
        result["log_loss_if_told"] = log_loss(y, plain.probabilities(drawn.fresh, 1))
    return result


def _limits(estimate: dict) -> dict:
    return {part: estimate[part] for part in ("value", "low", "high")}


def share(outcomes: Iterable[bool]) -> str:
    listed = list(outcomes)
    return f"{sum(listed)} of {len(listed)}" if listed else ""


def summary(name: str, results: list[dict]) -> list[str]:
    recalls = [one["recall"] for one in results if "recall" in one]
    return [
        name,
        share(bool(one["found"]) for one in results),
        *(share(one[area]["low"] > one[area]["fresh"] for one in results) for area in AREAS),
        share(one["roc_auc"]["high"] < one["roc_auc"]["fresh"] for one in results),
        f"{np.mean([one['roc_auc']['value'] - one['roc_auc']['fresh'] for one in results]):+.3f}",
        share(one["claims_skill"] for one in results if not one["has_skill"]),
        share(one["low"] <= one["fresh"] <= one["high"] for one in recalls),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tables", type=int, default=20, help="of each structure")
    parser.add_argument("--first", type=int, default=0, help="the number of the first table")
    parser.add_argument("--structures", nargs="+", default=list(STRUCTURES), choices=STRUCTURES)
    parser.add_argument("--learner", help="a quicker learner than the default, such as boosting")
    options = parser.parse_args()
    warnings.simplefilter("ignore", br.BaserateWarning)
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(one["structure"], one["number"]) for one in results}
    for number in range(options.first, options.first + options.tables):
        for structure in options.structures:
            if (structure, number) not in done:
                results.append(measure(structure, number, options.learner))
                with options.results.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    groups = {name: [one for one in results if one["structure"] == name] for name in STRUCTURES}
    print_table(
        [
            *("Structure", "Found", "ROC AUC too high", "Average precision too high"),
            *("ROC AUC too low", "Mean error of ROC AUC", "False skill", "Recall covered"),
        ],
        (summary(name, some) for name, some in (groups | {"all": results}).items() if some),
    )
    if ratios := [one["log_loss"] / one["log_loss_if_told"] for one in groups["independent"]]:
        print(
            f"On independent rows the fresh log loss is {np.mean(ratios):.4f} times that with "
            f"--independent, and {max(ratios):.4f} at worst."
        )


if __name__ == "__main__":
    main()
