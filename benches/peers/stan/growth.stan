data {
  int N, J;
  array[N] int group;
  vector[N] x, y;
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] tau;
  real<lower=0> sigma;
  cholesky_factor_corr[2] L;
  vector[J] u, v;
}
transformed parameters {
  vector[J] a = mu[1] + tau[1] * u;
  vector[J] b = mu[2] + tau[2] * L[2, 1] * u + tau[2] * L[2, 2] * v;
}
model {
  mu ~ normal(0, 5);
  tau ~ std_normal();
  sigma ~ std_normal();
  L ~ lkj_corr_cholesky(2);
  u ~ std_normal();
  v ~ std_normal();
  y ~ normal(a[group] + x .* b[group], sigma);
}
generated quantities {
  real rho = L[2, 1];
}
