data {
  int N;
  row_vector[N] y;
}
transformed data {
  matrix[2, N] repeated = rep_matrix(y, 2);
}
parameters {
  simplex[2] theta1, theta2;
  positive_ordered[2] mu;
}
model {
  mu ~ normal([3, 10], 1);
  target += hmm_marginal(-0.5 * square(repeated - rep_matrix(mu, N)), [theta1', theta2'], [0.5, 0.5]');
}
