"""The commands with which release 0.2.0 made the files in stored/0.2.0, run in that folder."""

_FIT = "fit c.bed --pheno c.csv --trees 4 --pheno-name"
MODELS = {
    "adjusted": (f"{_FIT} case --covar-name age,site --pcs 2", "c.bed --covar c.csv --details"),
    "gblup": (f"{_FIT} height --model gblup --covar-name age", "c.bed --covar c.csv --interval 0.8"),
    "ensemble": (f"{_FIT} case --model ensemble", "c.bed"),
    "survival": (f"{_FIT} died --time years", "c.bed --times 20"),
    "table": ("fit c.csv --label height --trees 4 --partition-by samples --partitions 2", "c.csv"),
}
"""A fit, and what `predict` was given."""
STOPPED = {
    "fit": "fit c.bed --pheno c.csv --pheno-name case --trees 120 --max-depth 2",
    "cv": f"{_FIT} height --model ensemble --cv 3 --max-depth 2",
    "by-samples": "fit c.csv --label case --trees 6 --partition-by samples --partitions 2",
    "pairs": "pairs c.bed --pheno c.csv --pheno-name height --region 1:1-50000000",
}
"""Each was stopped for its checkpoint, and run to its end for its summary."""
