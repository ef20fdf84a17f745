"""Scoring new samples: `Model`, the public face of what was fitted."""

from typing import Any

import pyarrow as pa

from weald._errors import InputError
from weald._files import StrPath
from weald._memory import cores
from weald._study.model import Fitted
from weald._study.options import TEXT_OPTIONS, Options, as_paths, flag, refuse_genotypes, refuse_unknown
from weald._study.outputs import predictions

_FOR_BOTH = (*TEXT_OPTIONS, "id_column", "engine", "threads", "memory")
_FOR_GENOTYPES = (
    *("covar", "minus_nine", "label_case", "keep", "remove"),
    *("region", "dosages", "bgen_sample", "bgen_ref"),
)


class Model:
    """A forest with all that it takes to score new samples. `fit` and `load_model` give one."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def trait(self) -> str:
        return self._fitted.trait

    @property
    def labels(self) -> list[str] | None:
        """The classes, or None for a regression."""
        return None if self._fitted.labels is None else list(self._fitted.labels)

    def save(self, path: StrPath) -> None:
        self._fitted.save(path)

    def predict(self, inputs: Any, **options: Any) -> pa.Table:
        """`sample`, `predicted`, then `p_LABEL` for each class.

        `inputs` are genotypes or a table, whichever the model was fitted on, as paths or in memory.
        The `options` are the flags of `weald predict`, with underscores for dashes.
        """
        refuse_unknown(options, _FOR_BOTH + _FOR_GENOTYPES, "predict")
        chosen, inputs = Options(**options), as_paths(inputs)
        if self._fitted.columns is None:
            from weald._study.scoring import score_genotypes

            return predictions(*score_genotypes(self._fitted, inputs, chosen), self._fitted.labels)
        from weald._study.table_predict import predict_table

        refuse_genotypes(inputs, "the model was fitted on a table. Give a table with the same columns.")
        if misplaced := [flag(name) for name in _FOR_GENOTYPES if name in chosen.given()]:
            raise InputError(f"{', '.join(misplaced)}: only for genotypes, and this model is of a table.")
        scored = predict_table(
            self._fitted,
            inputs,
            id_column=chosen.id_column,
            threads=chosen.threads or cores(),
            **chosen.text_options,
        )
        return predictions(*scored, self._fitted.labels)

    def __repr__(self) -> str:
        fitted = self._fitted
        kind = "a table" if fitted.variants is None else f"{len(fitted.variants.numbers):,} variants"
        adjusted = ", adjusted" if fitted.adjustment else ""
        return f"<Model of {self.trait!r}: {len(fitted.forests[0]):,} trees on {kind}{adjusted}>"


def load_model(path: StrPath) -> Model:
    """Open the `PREFIX.model` that `fit` wrote. The file is checked, and no code in it is run."""
    return Model(Fitted.load(path))
