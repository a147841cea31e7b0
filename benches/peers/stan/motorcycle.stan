data {
  int N;
  array[N] real x;
  vector[N] y;
}
parameters {
  real<lower=0> length_f, sd_f, sigma;
}
model {
  matrix[N, N] factor = cholesky_decompose(add_diag(gp_matern32_cov(x, sd_f, length_f), square(sigma)));
  length_f ~ inv_gamma(5, 5);
  {sd_f, sigma} ~ std_normal();
  y ~ multi_normal_cholesky(zeros_vector(N), factor);
}
