data {
  int N;
  vector[N] y;
}
parameters {
  simplex[2] theta1, theta2;
  positive_ordered[2] mu;
}
model {
  // The forward recursion on the probability of the first state, which for two states is faster than hmm_marginal.
  vector[N] emission1 = exp(-0.5 * square(y - mu[1]));
  vector[N] emission2 = exp(-0.5 * square(y - mu[2]));
  vector[N] predictive;
  real persistence = theta1[1] - theta2[1];
  real first = 0.5;
  for (t in 1 : N) {
    real joint = first * emission1[t];
    predictive[t] = fma(1 - first, emission2[t], joint);
    first = fma(persistence, joint / predictive[t], theta2[1]);
  }
  mu ~ normal([3, 10], 1);
  target += sum(log(predictive));
}
