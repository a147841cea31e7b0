data {
  int N;
  vector[N] y;
}
transformed data {
  // The states are integrated out. Each kind of shock adds a fixed matrix, times its variance, to the covariance.
  // One dense factor of this size takes less time than a Kalman filter with 13 states.
  matrix[N, N] sums = rep_matrix(0, N, N), lags = sums;
  for (t in 1 : N) {
    sums[t, 1 : t] = rep_row_vector(1, t);
    lags[t, t] = 1;
    if (t >= 12) {
      lags[t, t - 11 : t] = rep_row_vector(1, 12);
    }
  }
  matrix[N, N] ramps = (sums - identity_matrix(N)) * sums, seasons = inverse(lags);
  matrix[N, N] fixed = 1 + tcrossprod(0.05 * ramps[ : , 1 : 1]) + tcrossprod(0.3 * seasons[ : , 1 : 11]);
  matrix[N * N, 3] shocks;
  shocks[ : , 1] = to_vector(tcrossprod(sums[ : , 2 : ]));
  shocks[ : , 2] = to_vector(tcrossprod(ramps[ : , 2 : ]));
  shocks[ : , 3] = to_vector(tcrossprod(seasons[ : , 12 : ]));
}
parameters {
  real<lower=0> sd_level, sd_slope, sd_season, sigma;
}
model {
  matrix[N, N] covariance = fixed + to_matrix(shocks * square([sd_level, sd_slope, sd_season]'), N, N);
  {sd_level, sd_season, sigma} ~ normal(0, 0.05);
  sd_slope ~ normal(0, 0.005);
  y ~ multi_normal_cholesky(rep_vector(5, N), cholesky_decompose(add_diag(covariance, square(sigma))));
}
