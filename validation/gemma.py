"""GEMMA's linear mixed model, on the kinship that `weald kinship` gives."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

import weald


class Gemma:
    def __init__(self, genotypes: weald.Genotypes, folder: Path) -> None:
        if not shutil.which("gemma"):
            raise SystemExit("This check needs GEMMA: Debian's package is gemma.")
        self._folder, self._count = folder, genotypes.shape[1]
        folder.mkdir(parents=True, exist_ok=True)
        self.kinship = folder / "kinship.rel"
        np.savetxt(self.kinship, weald.kinship(genotypes).matrix, "%.7g", "\t")
        (folder / "kinship.rel.id").write_text("".join(f"{name}\n" for name in genotypes.samples.ids))
        words = np.array(["0", "1", "2", *["NA"] * 253])
        with open(folder / "calls.txt", "w") as file:
            for at, codes in enumerate(genotypes.codes(np.arange(self._count))):
                file.write(f"{at},G,A,{','.join(words[codes])}\n")

    def test(self, values: np.ndarray, by_score: bool = False) -> tuple[float, np.ndarray, np.ndarray]:
        """The heritability, and each variant's effect and p-value (Wald's, or else the score
        test's), or NaN.
        """
        np.savetxt(self._folder / "trait.txt", values)
        flags = f"-g calls.txt -p trait.txt -k kinship.rel -lmm {4 if by_score else 1}"
        flags += " -miss 1 -maf 0.0001 -outdir . -o gemma"
        subprocess.run(["gemma", *flags.split()], cwd=self._folder, check=True, capture_output=True)
        test = "p_score" if by_score else "p_wald"
        found = np.genfromtxt(self._folder / "gemma.assoc.txt", names=True, usecols=("rs", "beta", test))
        beta, p = np.full((2, self._count), np.nan)
        beta[found["rs"].astype(int)], p[found["rs"].astype(int)] = found["beta"], found[test]
        text = (self._folder / "gemma.log.txt").read_text()
        return float(re.search(r"pve estimate in the null model = (\S+)", text)[1]), beta, p
