"""Which worker has which partitions."""

import heapq
from collections.abc import Mapping
from itertools import islice

Plan = dict[str, list[int]]


def spread(count: int, threads: Mapping[str, int], before: Plan) -> Plan:
    """Share the partitions in proportion to `threads`, moving as few as that allows.

    A first plan gives each worker neighbours, which it can reduce by itself. Workers come in the order
    of their first partitions, and those with none are left out.
    """
    quotas = _quotas(count, threads, before)
    plan = {address: before.get(address, [])[:quota] for address, quota in quotas.items() if quota}
    loose = iter(sorted(set(range(count)).difference(*plan.values())))
    for address, own in plan.items():
        own.extend(islice(loose, quotas[address] - len(own)))
        own.sort()
    return dict(sorted(plan.items(), key=lambda item: item[1][0]))


def _quotas(count: int, threads: Mapping[str, int], before: Plan) -> dict[str, int]:
    quotas = dict.fromkeys(sorted(threads), 0)

    def claim(address: str) -> tuple[int, bool, float, str]:
        """Earliest to finish one more, then not having to load it, then least busy."""
        quota = quotas[address]
        return (
            quota // threads[address],
            quota >= len(before.get(address, ())),
            quota / threads[address],
            address,
        )

    claims = sorted(map(claim, quotas))
    for _ in range(count):
        address = claims[0][-1]
        quotas[address] += 1
        heapq.heapreplace(claims, claim(address))
    return quotas
