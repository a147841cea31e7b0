functions {
  vector rates(real t, vector y, vector p) {
    real absorbed = p[1] * y[1];
    return [-absorbed, (absorbed - p[2] * y[2]) / p[3]]';
  }
}
data {
  // Each subject has T rows, of which the first is at time 0.
  int S, T;
  vector[S] dose;
  array[S, T] real time, conc;
}
parameters {
  vector[3] mu;
  vector<lower=0>[3] omega;
  array[S] vector[3] logs;
  real<lower=0> sigma;
}
model {
  mu ~ normal([0.5, -3.2, -0.8], 0.5);
  omega ~ normal(0, 0.5);
  sigma ~ std_normal();
  conc[ : , 1] ~ normal(0, sigma);
  for (s in 1 : S) {
    array[T - 1] vector[2] y = ode_rk45_tol(rates, [dose[s], 0]', 0, time[s, 2 : ], 1e-5, 1e-5, 1000, exp(logs[s]));
    logs[s] ~ normal(mu, omega);
    conc[s, 2 : ] ~ normal(y[ : , 2], sigma);
  }
}
