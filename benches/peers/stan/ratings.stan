data {
  int N, P, K;
  matrix[N, P] X;
  array[N] int y;
}
parameters {
  vector[P] beta;
  ordered[K - 1] cut;
}
model {
  beta ~ normal(0, 2);
  cut ~ normal(0, 5);
  y ~ ordered_logistic_glm(X, beta, cut);
}
