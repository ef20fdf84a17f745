"""The mixed model:

    y = C a + g + e,    g ~ N(0, sigma2 * gamma * K),    e ~ N(0, sigma2 / w)

y is the trait, C the covariates, K the kinship and w the samples' weights. `gamma` is the genetic variance
over the residual one, and `h2` = gamma / (1 + gamma). For cases and events, y is the working trait of
penalised quasi-likelihood, w follows from the fitted means `mu`, and sigma2 is 1.

Every vector is multiplied by sqrt(w), and is a row of its array. With S the projection that takes the
covariates out,

    A = S sqrt(w) K sqrt(w) S,    V = I + gamma * A,    P = S V^-1 S.

A column x then has the score x'Py, with the variance sigma2 * x'Px. The `residuals` are Py, and `rss` is
y'Py.
"""
