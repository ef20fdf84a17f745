"""sgkit's REGENIE on a PLINK set, at its defaults: PREFIX TRAITS COUNT. It saves p [variants, traits].

A missing call or value becomes the mean, as in REGENIE itself.
"""

import sys

import numpy as np

if __name__ == "__main__":
    import pandas
    import sgkit
    from sgkit.io.plink import read_plink
    from sgkit.stats.association import regenie_loco_regression

    prefix, path, count = sys.argv[1:]
    data = read_plink(path=prefix, fam_sep=" ", bim_sep="\t").chunk({"variants": 1000, "samples": 5000})
    values = pandas.read_csv(path, sep="\t")[[f"t{at}" for at in range(int(count))]]
    calls = (
        data["call_genotype"].sum("ploidy").astype("float32").where(~data["call_genotype_mask"].any("ploidy"))
    )
    data["dosage"] = calls.fillna(calls.mean("samples")).persist()
    data["values"] = (("samples", "trait"), values.fillna(values.mean()).to_numpy())
    data["fixed"] = (("samples", "covariate"), np.random.default_rng(0).normal(size=(len(values), 1)))
    names = {"dosage": "dosage", "covariates": "fixed", "traits": "values"}
    data = sgkit.regenie(data, **names)
    data["regenie_loco_prediction"] = data["regenie_loco_prediction"].compute().chunk()
    p = regenie_loco_regression(data, **names, merge=False)
    np.save(f"{prefix}.sgkit.npy", p["variant_linreg_p_value"].to_numpy())
