"""The study of all pairs: fit the null model, scan, gather pairs of loci, and test the lead of each."""

from contextlib import ExitStack
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._association.plan import TestPlan
from weald._association.relatives import Relatives, require_memory
from weald._association.scan import Shuffling
from weald._association.testing import tested_traits
from weald._association.traits import MixedFindings, traits_of, with_sex
from weald._blas import one_blas_thread
from weald._errors import InputError, a_few
from weald._genetics.coverage import few_regions
from weald._genetics.genes import read_genes
from weald._genotypes.regions import contigs_of
from weald._genotypes.source import ROUNDED
from weald._inputs.cohort import Cohort
from weald._inputs.design import Design
from weald._inputs.notes import Notes
from weald._log import log
from weald._mixed.joint import NOTHING_LEFT, JointModel
from weald._mixed.kinship import Kinship
from weald._mixed.null_model import Sampled, fit_null
from weald._pairs.calls import FEWEST, genotype_sums
from weald._pairs.cells import scores_of
from weald._pairs.choosing import Chosen, can_interact, pruned
from weald._pairs.gathering import Gathering
from weald._pairs.scan.job import scan
from weald._pairs.scan.levels import Levels
from weald._pairs.score import score_at
from weald._pairs.testing.conditioning import test_in_turn
from weald._pairs.testing.interaction import BYTES_A_THREAD, MOST_SLOW, Tests
from weald._pairs.testing.main_effects import residuals_of, with_variants
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Resources
from weald._stats.significance import LEVEL
from weald._study import warnings
from weald._study.ancestry import sketch_ancestry
from weald._study.pairs.findings import PairFindings
from weald._study.pairs.plan import PairPlan
from weald._study.pairs.table import in_genome_order, pairs_table
from weald._traits.id_lists import read_id_list

BY_CHANCE = 10_000
"""The scan's bar is where about so many pairs would pass by chance."""
LEAST_ROWS, MOST_ROWS = 400, 5000
_BYTES_A_SAMPLE = 3000  # in the search for strong variants
_CHECK_BYTES = 104 << 20  # for the signs of ancestry and relatives, or else for products with the kinship
_FURTHEST = 4.0  # standard deviations, for a residual in the scan
_PROMISING = 10  # pairs that would score as high by chance


class PairStudy:
    def __init__(
        self,
        cohort: Cohort,
        notes: Notes,
        plan: PairPlan,
        testing: TestPlan,
        pcs: int,
        resources: Resources,
        checkpoint: Checkpoint,
    ) -> None:
        assert cohort.genotypes is not None
        self._genotypes, self._notes, self._plan, self._testing = cohort.genotypes, notes, plan, testing
        self._pcs, self._resources, self._checkpoint = pcs, resources, checkpoint
        if cohort.task.classes > 2:
            raise InputError(
                f"Pairs are tested for a measurement or for two classes, and {cohort.trait!r} has "
                f"{cohort.task.classes}. Compare two of them, or see --task."
            )
        self._cohort = testing.applied_to(cohort, notes)
        if self._genotypes.scale or self._genotypes.notes[ROUNDED]:
            notes.add_method(
                "Dosages and polyploid calls were rounded to three genotypes: none, half or all copies."
            )

    def run(self) -> PairFindings:
        cohort, genotypes, testing, resources = self._cohort, self._genotypes, self._testing, self._resources
        genes = None if testing.genes is None else read_genes(testing.genes, contigs_of(genotypes.variants))
        with resources.timed("choose"):
            chosen = self._choose()
        self._checkpoint.open(cohort.fingerprints(self._pcs))
        with resources.timed("adjust"):
            design = Design.of(cohort, self._pcs, resources)
            (trait,) = traits_of(cohort, design)
        if (sexed := with_sex(trait, cohort)) is not None:
            self._notes.add_method("Sex was a further covariate, since some variants lie on sex chromosomes.")
        assert cohort.background is not None
        relatives = Relatives(cohort.background.genotypes, testing, resources)
        with one_blas_thread(), ExitStack() as stack:
            with resources.timed("kinship"):
                relatives.describe(self._notes, is_whole=True)
                genome, kinship = relatives.among(cohort.background.rows, stack)
            self._require_memory(kinship)
            with resources.timed("model"):
                null = fit_null([Sampled(sexed or trait, np.arange(len(genotypes)))], genome, kinship)
                traits = [
                    (1, MixedFindings(kinship is not None, heritability := null.traits[0].fit.heritability))
                ]
                (tested,) = tested_traits(null, traits, genotypes, Shuffling(), testing.coverage, resources)
                strong, fitted = [signal.lead for signal in tested.signals], null.traits[0]
                inbreeding = [] if fitted.heterozygosity is None else [fitted.heterozygosity]
                adjusted = with_variants(fitted.sampled.trait.with_columns(inbreeding), genotypes, strong)
                del null, fitted, tested, genome
                model = JointModel(adjusted, kinship, True)
            names = genotypes.names.take(np.array(strong, np.int64)).to_pylist()
            if names:
                self._notes.add_method(f"The leads of the signals became covariates: {a_few(names, 12)}.")
            leads = self._leads(model, chosen)
            with resources.timed("test"):
                tests = self._test(model, leads, chosen.pairs)
        has_kinship = kinship is not None
        del model, kinship
        with resources.timed("report"):
            self._check(design, has_kinship)
            return PairFindings(
                trait=cohort.trait,
                task=cohort.task,
                observed=cohort.values,
                variants=genotypes.variants.select(["chrom", "pos"]),
                scanned=len(chosen.variants) + chosen.copies,
                pairs=pairs_table(genotypes, trait.values, leads, tests, chosen.pairs, testing, genes),
                strong=names,
                has_kinship=has_kinship,
                heritability=heritability,
                notes=self._notes,
                locus_limits=(testing.locus_kb, testing.locus_r2),
                covariates=[] if cohort.covariates is None else cohort.covariates.column_names,
                condition=cohort.condition,
                pcs=self._pcs,
            )

    def _require_memory(self, kinship: Kinship | None) -> None:
        """Refuse now what would not fit after the scan."""
        samples, needed = len(self._genotypes), _BYTES_A_SAMPLE * len(self._genotypes)
        if kinship is None:
            needed = max(needed, _CHECK_BYTES)
        elif not kinship.is_dense:
            needed = 2 * needed + _CHECK_BYTES
        else:
            require_memory(samples, 1, self._resources)
        self._resources.require(needed, "use fewer samples")

    def _choose(self) -> Chosen:
        genotypes, plan, notes = self._genotypes, self._plan, self._notes
        counts, _ = genotype_sums(genotypes, None, self._resources.threads)
        kept = usable = can_interact(counts)
        self._left_out(
            ~usable, f"variants had under {2 * FEWEST} samples of their second genotype, and were not paired"
        )
        listed = usable if plan.set_by_all is None else self._listed()
        if plan.prune_r2 is not None:
            kept = pruned(genotypes, usable, plan.prune_r2, self._testing.window)
            kept |= usable & listed & (plan.set_by_all is not None)
            self._left_out(usable & ~kept, "variants were removed by --prune-r2")
        chosen = Chosen.of(genotypes, kept, listed, self._testing.window, self._resources.threads)
        if not chosen.pairs:
            few = (
                "none of those in --set-by-all"
                if kept.sum() > 1
                else f"{kept.sum()} of the {len(kept):,} variants"
            )
            raise InputError(
                f"There is no pair to test: {few} can be paired. A variant needs two genotypes with "
                f"{2 * FEWEST} samples each, and must outlast any --prune-r2."
            )
        if plan.set_by_all is not None:
            notes.add_method(
                f"Only the {np.count_nonzero(kept & listed):,} listed variants were paired with the others."
            )
        log.info("Testing %s pairs of %s variants.", f"{chosen.pairs:,}", f"{kept.sum():,}")
        return chosen

    def _left_out(self, variants: np.ndarray, phrase: str) -> None:
        if count := int(variants.sum()):
            self._notes.filtered.append((count, phrase))
            log.info("%s %s.", f"{count:,}", phrase)

    def _listed(self) -> np.ndarray:
        path, names = self._plan.set_by_all, self._genotypes.names
        assert path is not None
        ids = read_id_list(path)
        listed = pc.is_in(names, pa.array(ids, pa.string())).to_numpy(zero_copy_only=False)
        if not listed.any():
            raise InputError(
                f"--set-by-all {path}: no variant matches. It has {a_few(ids, 4) or 'no IDs'}; the genotypes "
                f"have {a_few(names[:4].to_pylist(), 3)}."
            )
        log.info("%s: its %s IDs name %s variants.", path, f"{len(ids):,}", f"{listed.sum():,}")
        return listed

    def _leads(self, model: JointModel, chosen: Chosen) -> np.ndarray:
        """The lead of each of the best pairs of loci, and of every one that may be significant."""
        genotypes, resources, values = self._genotypes, self._resources, residuals_of(model)
        reach = _FURTHEST * values.std()
        values = np.clip(values - values.mean(), -reach, reach)  # or outliers would crowd the scan's top
        if model.scorer.rss < NOTHING_LEFT or not np.ptp(values):
            self._notes.warn(
                "Covariates and single variants explain all of the trait, so no pair can add to it."
            )
            return np.empty((0, 2), np.int64)
        with resources.timed("scan"):
            bar = score_at(BY_CHANCE / chosen.pairs)
            found = scan(genotypes, chosen, Levels.of(values), bar, resources, self._checkpoint)
        with resources.timed("loci"):
            pairs = in_genome_order(genotypes, chosen.variants[found.pairs])
            pairs = pairs[np.lexsort(pairs.T[::-1])]  # so that neighbours are read together
            scores, testing = scores_of(genotypes, pairs, values), self._testing
            strong, promising = (score_at(count / chosen.pairs) for count in (LEVEL, _PROMISING))
            every = Gathering(genotypes, values, testing.window, testing.locus_r2, strong).leads(
                pairs, scores
            )
            leads = list(islice(every, LEAST_ROWS))
            leads += islice(takewhile(lambda lead: scores[lead] >= promising, every), MOST_ROWS - len(leads))
        if len(leads) == MOST_ROWS:
            self._notes.warn(
                f"Only the best {MOST_ROWS:,} pairs of loci were tested in full. More may be significant. "
                "Where linkage is long, widen --locus-kb or give --prune-r2."
            )
        return pairs[leads]

    def _test(self, model: JointModel, leads: np.ndarray, tested: int) -> Tests:
        if model.is_slow:
            self._notes.methods.append(
                f"The covariance was solved by conjugate gradients for up to {MOST_SLOW} top pairs. The "
                "others have an upper bound of their variance, which makes p cautious."
            )
        threads = int(np.clip(self._resources.spare_memory() // BYTES_A_THREAD, 1, self._resources.threads))
        return test_in_turn(model, self._genotypes, leads, LEVEL / tested, threads)

    def _check(self, design: Design, has_kinship: bool) -> None:
        """Warn of what may mislead."""
        cohort, whole = self._cohort, self._cohort.whole_genome
        if not has_kinship:
            ancestry = sketch_ancestry(whole, whole.stats(self._resources.engine).maf)
            regions = few_regions(whole)
            self._notes.warn(
                warnings.follows_ancestry(design.residuals(cohort), ancestry, self._pcs, False, regions),
                warnings.related(whole, None) if self._testing.is_unrelated and not regions else None,
            )
        if not cohort.task.classes and warnings.is_skewed(cohort.values):
            self._notes.warn(
                "The trait is skewed or has outliers. The tests allow for that, but effects that multiply "
                "show as an interaction on this scale. See whether a pair remains with --quantile-normalize."
            )
