"""How the components fit the memory. The bytes for each value were measured."""

from typing import NamedTuple

from weald._errors import InputError
from weald._genetics.pca.stripes import READ, STRIPE
from weald._genetics.pca.tall import STRIPE_ROWS
from weald._genotypes.cohort import Genotypes
from weald._genotypes.packing import row_bytes
from weald._runtime.resources import LATER_NEEDS, too_little_memory
from weald.imru import Engine


class Room(NamedTuple):
    """The number of mappers, whether they keep their calls, and whether the basis goes to a file."""

    parts: int
    resident: bool
    spills: bool


def choose_room(
    genotypes: Genotypes,
    columns: int,
    rounds: int,
    most_kept: int,
    parts: int,
    engine: Engine,
    memory: int | None,
) -> Room:
    """Each of the `rounds` multiplies `columns` by at most `most_kept` variants, in `parts` or fewer."""
    if memory is None:
        return Room(parts, True, False)
    samples, variants = genotypes.shape
    kept, row, block = min(variants, most_kept), row_bytes(samples, genotypes.scale), samples * columns
    width = min(samples, rounds * columns)
    driver = 48 * block + max(24 * (min(samples, STRIPE_ROWS) + width) * width, 16 * kept * columns)
    mapper = max(32 * block + 128 * samples, min(variants, READ) * (2 * row + samples)) + (8 << 20)
    calls, basis = (kept + 2 * min(variants, STRIPE)) * row, 16 * samples * width
    if engine.memory is not None:
        if engine.memory < mapper:
            raise InputError(engine._too_little(mapper, driver + LATER_NEEDS))
        if memory < driver:
            raise too_little_memory(driver + engine._workers_hold(), "lower --pcs")
        share = calls * -(-parts // engine.workers) // parts
        return Room(parts, mapper + share <= engine.memory, driver + basis > memory // 2)

    def needed(parts: int) -> int:
        """Mappers and the driver take turns, but each finished mapper's product waits for the others."""
        return max(driver, min(parts, engine.workers) * mapper) + 8 * block * parts

    if memory < needed(1):
        raise too_little_memory(needed(1), "lower --pcs")
    parts = max(fewer for fewer in range(1, parts + 1) if needed(fewer) <= memory)
    resident = needed(parts) + calls <= memory
    return Room(parts, resident, needed(parts) + calls * resident + basis > memory)
