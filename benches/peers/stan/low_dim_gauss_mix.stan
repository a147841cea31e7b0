data {
  int N;
  vector[N] y;
}
transformed data {
  matrix[N, 2] linear = y * [-1, 1];
  matrix[N, 2] quadratic = -0.5 * square(y) * [-1, 1];
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  real<lower=0, upper=1> theta;
}
model {
  mu ~ normal(0, 2);
  sigma ~ normal(0, 2);
  theta ~ beta(5, 5);
  // A mixture is its first term times one plus the ratio of its terms, whose log is quadratic in y.
  // This form is vectorised, which a loop over log_mix is not.
  vector[2] precision = inv_square(sigma);
  vector[2] constants = -log(sigma) - 0.5 * precision .* square(mu);
  vector[N] log_ratio = linear * (precision .* mu) + quadratic * precision
                        + (constants[2] - constants[1] - logit(theta));
  y ~ normal(mu[1], sigma[1]);
  target += N * log(theta) + sum(log1p_exp(log_ratio));
}
