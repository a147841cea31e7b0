data {
  int N, P;
  matrix[N, P] X;
  array[N] int y;
}
parameters {
  real alpha;
  vector[P] beta;
  real<lower=0> phi;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 2);
  phi ~ exponential(0.2);
  y ~ neg_binomial_2_log_glm(X, alpha, beta, phi);
}
