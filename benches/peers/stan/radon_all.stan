data {
  int N, J;
  array[N] int county_idx;
  vector[N] floor_measure, log_radon;
}
parameters {
  real<lower=0> sigma_y, sigma_alpha, sigma_beta;
  real mu_alpha, mu_beta;
  vector[J] u, v;
}
transformed parameters {
  vector[J] alpha = mu_alpha + sigma_alpha * u;
  vector[J] beta = mu_beta + sigma_beta * v;
}
model {
  sigma_y ~ std_normal();
  sigma_alpha ~ std_normal();
  sigma_beta ~ std_normal();
  mu_alpha ~ normal(0, 10);
  mu_beta ~ normal(0, 10);
  u ~ std_normal();
  v ~ std_normal();
  log_radon ~ normal(alpha[county_idx] + floor_measure .* beta[county_idx], sigma_y);
}
