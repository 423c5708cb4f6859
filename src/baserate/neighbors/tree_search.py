"""A tree's search loops. Cheap distances with a known error rule rows out; exact ones decide."""

from typing import Any, NamedTuple

import numpy as np

from baserate._utils.jit import callee, kernel, kernel_in_place
from baserate.neighbors.kernels import NOBODY, dense_distance, offer
from baserate.neighbors.lanes import LANE_BITS, LANES, next_key, scan, scan_bytes

NEVER = np.iinfo(np.int32).max
BATCH = 4096  # queries at once
GROUP = 128  # queries that visit a leaf together
NEXT, COPIES, LEADER = 0, 1, 2
FAR, SURE, FAR_IN_BYTES = 0, 1, 2
ROUNDING = 2.0**-23
CALLERS_WORTH_TRIALS = 64
TRIALS = 32
HALVING = 1 << 23  # what a key loses when its distance halves
SWEEPS = (3 * HALVING, 0)
# Bytes take a quarter of the time of floats, so they are used while they spare a scan in four.
SPARED, WASTED, MOST_CREDIT = 24, 8, 2048


class Rough(NamedTuple):
    """A batch of queries in float32, and the state of their search."""

    near: Any
    slacks: Any  # how far rounding to float32 can move each one's distances
    two_sided: bool
    lane_metric: Any
    limits: Any  # (queries, 3): the keys beyond which a row is `FAR`, and below which it is `SURE`
    keys: Any  # scratch space for one scan
    credit: Any  # what the bytes have spared lately


@callee
def _widened(distance: float, slack: float, width: int, side: int) -> float:
    """Move a squared distance up, or with side -1 down, past any rounding in float32 and keys."""
    length = np.sqrt(distance) * (1 + side * (width + 80) * ROUNDING) + side * slack
    return length * length if length > 0 else 0.0


@callee
def _key(distance: float) -> Any:
    return np.float32(distance).view(np.int32) | LANE_BITS


@callee
def _set_limits(
    limits: Any, q: int, distance: float, slack: float, width: int, coarse: Any
) -> None:
    widened = _widened(distance, slack, width, 1)
    limits[q, FAR] = _key(widened)
    if len(coarse.queries):
        steps = np.sqrt(widened) * coarse.steps_per_unit + coarse.errors[q]
        limits[q, FAR_IN_BYTES] = int(steps * steps) if steps < 256 else NEVER


@kernel_in_place
def begin(rough: Any, coarse: Any, enough: Any, radii: Any) -> None:
    """Turn each query's squared radius, and the distance that is near enough, into limits."""
    limits, slacks, width = rough.limits, rough.slacks, rough.near.shape[1]
    for q in range(len(limits)):
        _set_limits(limits, np.uintp(q), radii[q, -1], slacks[q], width, coarse)
        limits[q, SURE] = -1
        if rough.two_sided and enough[q] > 0:
            limits[q, SURE] = _key(_widened(enough[q], slacks[q], width, -1)) - LANES


@kernel_in_place
def visit(start: int, stop: int, queue: Any, size: int, job: Any) -> None:
    """Search the leaves from `start` to `stop` for the first `size` queries in `queue`."""
    (leaves, _, slots, twins), (values, queries, weights, caps, plain), rough, coarse, search = job
    near, slacks, _, lane_metric, limits, keys, account = rough
    rows, skip_self, enough, labels, distances, found, tied = search
    last, credit, screens = found.shape[1] - 1, account[0], len(coarse.queries) > 0
    for leaf in range(start, stop):
        for place in range(size):
            q = np.uintp(queue[place])
            if limits[q, FAR] < 0:
                continue
            if credit <= 0:
                credit += screens
            elif scan_bytes(coarse.leaves, leaf, coarse.queries, q) > limits[q, FAR_IN_BYTES]:
                credit += SPARED if credit < MOST_CREDIT else 0
                continue
            else:
                credit -= WASTED
            key = scan(leaves, leaf, near, q, lane_metric, keys)
            while key <= limits[q, FAR]:
                slot, own = leaf * LANES + (key & LANE_BITS), rows[q] if skip_self else -1
                close, key = key < limits[q, SURE], next_key(keys, key)
                if slot >= len(slots) or (slots[slot] == own and not len(twins)):
                    continue
                leader = row = slots[slot]
                d = 0.5 * enough[q] if enough[q] < 1e300 else 0.5e300
                if not close:
                    d = dense_distance(queries, rows[q], values, row, weights, caps, plain)
                before = distances[q, last]
                if d > before or d == np.inf:
                    continue
                left = twins[leader, COPIES] if len(twins) else 1
                while left:
                    left -= 1
                    if row != own and not offer(distances, found, tied, labels, q, d, row):
                        if left and tied.shape[1]:
                            later = own > row and twins[own, COPIES] > 0
                            tied[q, labels[row]] += left - (later and twins[own, LEADER] == leader)
                        break
                    row = twins[row, NEXT] if left else row
                if distances[q, last] < enough[q]:
                    limits[q, FAR] = -1
                elif distances[q, last] < before:
                    _set_limits(limits, q, distances[q, last], slacks[q], near.shape[1], coarse)
    account[0] = credit


@kernel_in_place
def sweep(job: Any, first_tries: int, space: Any) -> None:
    """Search a tree that has boxes, and visit only the leaves that those cannot rule out.

    Each query first tries its most promising leaves. Then the batch sweeps the branches together,
    so that a leaf is loaded once for all the queries that cannot rule it out: first the leaves
    that are well inside a query's radius, and then the rest.
    """
    leaves, boxes, _, _ = job[0]
    near, _, _, lane_metric, limits, keys, _ = job[2]
    bounds, homes, tried, floors, ceilings, live, reach, rank, _, _, queue = space
    alive, branches = 0, len(rank)
    for q in range(len(near)):
        home, least = 0, NEVER
        for first in range(0, branches if branches > 1 else 0, LANES):
            key = scan(boxes, branches + first // LANES, near, q, lane_metric, bounds)
            if key < least:
                home, least = first + (key & LANE_BITS), key
            for lane in range(min(LANES, branches - first)):
                reach[q, first + lane] = bounds[lane]
        key, homes[q], tried[q] = scan(boxes, home, near, q, lane_metric, bounds), home, -1
        for _ in range(first_tries):
            if key > limits[q, FAR]:
                break
            leaf, queue[0] = home * LANES + (key & LANE_BITS), q
            visit(leaf, min(leaf + 1, len(leaves)), queue, np.intp(1), job)
            key, tried[q] = next_key(bounds, key), key
        reach[q, home], live[alive], ceilings[q] = key, q, -1
        alive += key <= limits[q, FAR] or (branches > 1 and limits[q, FAR] >= 0)

    for turn in range(0 if branches > 2 else len(SWEEPS) - 1, len(SWEEPS)):
        for branch in range(branches):
            rank[branch] = 0
        for place in range(alive):
            q = live[place]
            floors[q], ceilings[q] = ceilings[q], max(ceilings[q], limits[q, FAR] - SWEEPS[turn])
            for branch in range(branches):
                rank[branch] += reach[q, branch] <= min(limits[q, FAR], ceilings[q])
        for branch in range(branches):
            size, callers = min(LANES, len(leaves) - branch * LANES), rank[branch]
            rank[branch] = NOBODY - callers if callers else -1
            if callers > CALLERS_WORTH_TRIALS and branches > 2:
                rank[branch] = 0  # a few trial scans show which branches are close
                for trial in range(TRIALS):
                    leaf, q = branch * LANES + trial * 37 % size, live[trial * alive // TRIALS]
                    rank[branch] += scan(leaves, leaf, near, q, lane_metric, keys)
        while alive:
            branch = -1
            for other in range(branches):
                if rank[other] >= 0 and (branch < 0 or rank[other] < rank[branch]):
                    branch = other
            if branch < 0:
                break
            rank[branch], alive = -1, _sweep_branch(branch, alive, job, space)


@kernel_in_place
def _sweep_branch(branch: int, alive: int, job: Any, space: Any) -> int:
    """Visit a branch's leaves, a group of queries at a time. Count those still searching."""
    leaves, boxes, _, _ = job[0]
    near, _, _, lane_metric, limits, _, _ = job[2]
    least, homes, tried, floors, ceilings, live, reach, _, table, callers, queue = space
    place = still = 0
    while place < alive:
        count = 0
        for lane in range(len(least)):
            least[lane] = NEVER
        while place < alive and count < len(callers):
            q = live[still] = live[place]
            limit, bounds = np.int32(min(limits[q, FAR], ceilings[q])), table[count]
            place, still = place + 1, still + (limits[q, FAR] >= 0)
            if (
                reach[q, branch] <= limit
                and scan(boxes, branch, near, q, lane_metric, bounds) <= limit
            ):
                seen = np.int32(max(floors[q], tried[q] if homes[q] == branch else -1))
                for lane in range(len(least)):
                    bound = (
                        bounds[lane]
                        if (seen < bounds[lane]) & (bounds[lane] <= limit)
                        else np.int32(NEVER)
                    )
                    bounds[lane], least[lane] = bound, min(least[lane], bound)
                callers[count], count = q, count + 1
        for lane in range(min(LANES, len(leaves) - branch * LANES)):
            if least[lane] < NEVER:
                size = np.uintp(0)
                for caller in range(count):
                    queue[size] = callers[caller]
                    size += np.uintp(table[caller, lane] <= limits[np.uintp(callers[caller]), FAR])
                visit(branch * LANES + lane, branch * LANES + lane + 1, queue, np.intp(size), job)
    return still


def sweep_space(count: int, leaves: int) -> tuple[Any, ...]:
    """Make the scratch space of `sweep`, for so many queries."""
    branches = -(-leaves // LANES)
    return (
        np.empty(LANES, np.int32),
        *np.empty((5, count), np.intp),
        np.empty((count, branches), np.int32),
        np.empty(branches, np.intp),
        np.empty((GROUP, LANES + 16), np.int32),  # or its columns would share too few cache sets
        *np.empty((2, GROUP), np.int32),
    )


@kernel
def search_own_leaves(
    leaves: Any, slots: Any, lane_metric: Any, slack: float, distances: Any, found: Any
) -> None:
    """For each slot, the nearest others in its leaf, and an upper bound on how far those are."""
    width, k = leaves.shape[1], found.shape[1]
    near, keys = np.empty((1, width), np.float32), np.empty(LANES, np.int32)
    for slot in range(len(slots)):
        leaf, place, key = slot // LANES, 0, np.int32(0)
        for column in range(width):
            near[0, column] = leaves[leaf, column, slot & LANE_BITS]
        following = scan(leaves, leaf, near, 0, lane_metric, keys)
        while place < k and following < NEVER:
            key, following = following, next_key(keys, following)
            other = leaf * LANES + (key & LANE_BITS)
            if other != slot and other < len(slots):
                found[slot, place] = slots[other]
                place += 1
        if place == k:
            distances[slot] = _widened(np.float64(np.int32(key).view(np.float32)), slack, width, 1)


@kernel
def scan_centres(leaves: Any, centres: Any, lane_metric: Any, least: Any, labels: Any) -> None:
    """For each lane of each leaf, the `least` key to any of `centres`, and which one that is."""
    keys = np.empty(LANES, np.int32)
    for leaf in range(len(leaves)):
        best, chosen = least[leaf], labels[leaf]
        best[:], chosen[:] = NEVER, 0
        for centre in range(len(centres)):
            scan(leaves, leaf, centres, centre, lane_metric, keys)
            for lane in range(len(best)):
                key, known, label = keys[lane], best[lane], chosen[lane]
                best[lane], chosen[lane] = min(key, known), centre if key < known else label
