"""Other programs' flags, and what to do in Weald. They are spelt in lower case, with only dashes."""

GIVE_FILE = "Give the genotype file itself, with no flag, as in: weald assoc cohort.bed ..."
SYNONYMS = {  # of PLINK, REGENIE, VariantSpark, ranger and scikit-learn
    "--out": "-o -of --output --output-file",
    "--pheno": "-p -ff --feature-file --phenofile --phenotype",
    "--pheno-name": "-fc --feature-column --trait --phenocol --phenocollist --dependent-variable-name",
    "--covar": "-c --covarfile",
    "--covar-name": "--covarcol --covarcollist",
    "--covar-categorical": "--catcovarlist",
    "--quantile-normalize": "--apply-rint --pheno-quantile-normalize",
    "--region": "-r --chr --chrlist --range --from-bp --to-bp --from-kb --to-kb --from-mb --to-mb",
    "--extract": "--snp --snps --extract-or",
    "--exclude": "--exclude-snp --exclude-snps --exclude-or",
    "--mac": "--minmac",
    "--min-info": "--mininfo --mach-r2-filter --minimac3-r2-filter",
    "--bgen-sample": "--sample",
    "--na-value": "--input-missing-phenotype --missing-phenotype",
    "--interaction": "--gxe",
    "--pcs": "--pca",
    "--prune-r2": "--indep-pairwise",
    "--locus-kb": "--clump-kb",
    "--locus-r2": "--clump-r2",
    "--permutations": "--mperm",
    "--aaf-bins": "--vc-maxaaf",
    "--trees": "-rn --rf-n-trees --n-estimators --num-trees --ntree",
    "--mtry": "-rmt -rmtf --rf-mtry --rf-mtry-fraction --max-features",
    "--threads": "--num-threads --n-jobs",
}
_ANSWERS = {
    "--bfile --pfile --bpfile --pedmap --vcf --bcf --bed --pgen --ped --bgen --input-file -if": GIVE_FILE,
    "--bim --fam --pvar --psam --bgi --with-bgi": "The files beside the genotypes are found by their names.",
    "--glm --linear --logistic --assoc": "Use `weald assoc`, with --kinship none for PLINK's model.",
    "--step": "`weald assoc` does both steps. To part them, run `weald null` and then `weald assoc --null`.",
    "--pred": "Give `weald assoc` or `weald rare` --null FOLDER, which `weald null` writes.",
    "--bt --qt --1 -1 --cc12 --force-qt": (
        "Leave it out: two distinct values are cases and controls. --task and --coding overrule that."
    ),
    "--t2e --eventcollist": "Name the events as traits, and their times as in --time died=t1,stroke=t2.",
    "--firth --spa --approx --pthresh --firth-se": "Leave it out: tails are corrected wherever they need it.",
    "-b --bsize --lowmem --lowmem-prefix --loocv": "Leave it out. --memory and --threads set the limits.",
    "--allow-extra-chr --allow-no-sex --chr-set --autosome-num --nauto --cow --double-id --const-fid": (
        "Leave it out: the names of chromosomes and samples are taken as they are."
    ),
    "--covar-variance-standardize --variance-standardize": "Leave it out: covariates may have any scale.",
    "--ref-first": "Leave it out: a BGEN variant's first allele is REF, unless you give --bgen-ref last.",
    "--condition-list": "Give the IDs themselves, as in --condition rs1 rs2.",
    "--pheno-col-nums --covar-col-nums --mpheno --not-pheno --not-covar --phenoexcludelist": (
        "Name the columns to use, with --pheno-name and --covar-name. A range such as PC1-PC10 works."
    ),
    "--autosome --not-chr": "Name the chromosomes to use, as in --region 1,2,3.",
    "--adjust": "Leave it out: the results have the false discovery rate, q.",
    "--ci": "Leave it out: the results have each effect's standard error, se.",
    "--gz --htp": "--sumstats writes compressed summary statistics.",
    "--clump --clump-p1 --clump-p2": "`weald assoc` gives each independent signal, in PREFIX.loci.tsv.",
    "--vc-tests --build-mask --joint --rgc-gene-p": "`weald rare` always runs burden, SKAT and ACAT.",
    "--make-rel --make-grm-bin --make-grm-list --make-king --make-king-table --king-cutoff": (
        "`weald kinship` gives the matrix and the close pairs. The tests allow for relatives, so keep them."
    ),
    "--pca": "`weald pca` gives principal components.",
    "--epistasis --fast-epistasis": "`weald pairs` tests every pair of variants.",
    "--score": "`weald predict` scores samples, with a model from `weald fit` or `weald blup`.",
    "--make-bed --make-pgen": "`weald import` keeps genotypes in a store that opens at once.",
}
ANSWERS = {flag: answer for flags, answer in _ANSWERS.items() for flag in flags.split()}
