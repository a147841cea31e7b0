data {
  int N, P;
  matrix[N, P] X;
  vector[N] time, censored;
}
transformed data {
  vector[N] log_time = log(time);
  vector[N] observed = 1 - censored;
  real events = sum(observed);
}
parameters {
  real alpha;
  vector[P] beta;
  real<lower=0> shape;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 2);
  shape ~ gamma(2, 1);
  // Weibull densities and survival functions in one pass, without a power for each row.
  vector[N] log_cumulative_hazard = shape * (log_time - alpha - X * beta);
  target += events * log(shape) + dot_product(observed, log_cumulative_hazard)
            - sum(exp(log_cumulative_hazard));
}
