data {
  int N;
  vector[N] u, v;
  array[2] vector[2] alpha;
}
parameters {
  simplex[2] theta1, theta2;
  positive_ordered[2] phi, lambda;
}
model {
  // The forward recursion on the probability of the first state, which for two states is faster than hmm_marginal.
  vector[N] log_first = log(phi[1] * lambda[1]) - phi[1] * u - lambda[1] * v;
  vector[N] odds = exp(log(phi[2] * lambda[2]) - phi[2] * u - lambda[2] * v - log_first);
  vector[N] predictive;
  real persistence = theta1[1] - theta2[1], first = 0.5;
  for (t in 1 : N) {
    predictive[t] = fma(1 - first, odds[t], first);
    first = fma(persistence, first / predictive[t], theta2[1]);
  }
  theta1 ~ dirichlet(alpha[1]);
  theta2 ~ dirichlet(alpha[2]);
  phi ~ normal([0, 3], 1);
  lambda ~ normal([0, 3], 1);
  target += sum(log_first) + sum(log(predictive));
}
