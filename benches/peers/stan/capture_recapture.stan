data {
  // The animals that were seen come first.
  int M, T;
  array[M] int y;
}
transformed data {
  int seen = 0;
  for (count in y) {
    seen += count > 0;
  }
}
parameters {
  real<lower=0, upper=1> omega, mean_p;
  real<lower=0, upper=5> sigma;
  vector[M] z;
}
model {
  vector[M] logit_p = logit(mean_p) + sigma * z;
  z ~ std_normal();
  y[ : seen] ~ binomial_logit(T, logit_p[ : seen]);
  target += seen * log(omega) + sum(log(1 - omega + omega * exp(-T * log1p_exp(logit_p[seen + 1 : ]))));
}
generated quantities {
  int population = seen;
  {
    vector[M - seen] missed = omega * exp(-T * log1p_exp(logit(mean_p) + sigma * z[seen + 1 : ]));
    population += sum(bernoulli_rng(missed ./ (1 - omega + missed)));
  }
}
