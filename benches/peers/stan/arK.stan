data {
  int K, T;
  vector[T] y;
}
transformed data {
  vector[T - K] present = tail(y, T - K);
  matrix[T - K, K] lags;
  for (k in 1 : K) {
    lags[ : , k] = segment(y, K + 1 - k, T - K);
  }
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  sigma ~ cauchy(0, 2.5);
  present ~ normal_id_glm(lags, alpha, beta, sigma);
}
