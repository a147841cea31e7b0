functions {
  vector rate(real t, vector C, real k_a, real K_m, real V_m, real D, real V) {
    return [(D * k_a * exp(-k_a * t) - V_m * C[1] / (K_m + C[1])) / V]';
  }
}
data {
  int N_t;
  real t0, D, V;
  array[N_t] real times, C_hat;
}
parameters {
  real<lower=0> k_a, K_m, V_m, sigma;
}
model {
  // The posterior is not stiff, so the explicit solver serves.
  array[N_t] vector[1] C = ode_rk45_tol(rate, [0]', t0, times, 1e-6, 1e-6, 1000, k_a, K_m, V_m, D, V);
  {k_a, K_m, V_m, sigma} ~ cauchy(0, 1);
  C_hat ~ lognormal(log(C[ : , 1]), sigma);
}
