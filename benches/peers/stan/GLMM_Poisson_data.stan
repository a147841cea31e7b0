data {
  int n;
  array[n] int C;
  row_vector[n] year;
}
transformed data {
  matrix[n, 4] powers = [ones_row_vector(n), year, year .^ 2, year .^ 3]';
}
parameters {
  real<lower=-20, upper=20> alpha;
  real<lower=-10, upper=10> beta1, beta2, beta3;
  real<lower=0, upper=5> sigma;
  vector[n] eps;
}
model {
  eps ~ normal(0, sigma);
  C ~ poisson_log_glm(powers, eps, [alpha, beta1, beta2, beta3]');
}
