data {
  int N;
  vector[N] y;
}
parameters {
  real<lower=0> sd_level, sigma;
}
model {
  // A Kalman filter integrates the level out.
  real of_level = square(sd_level), of_noise = square(sigma), spread = square(500);
  vector[N + 1] level;
  vector[N] total;
  level[1] = 1000;
  for (t in 1 : N) {
    total[t] = spread + of_noise;
    real gain = spread / total[t];
    level[t + 1] = fma(gain, y[t] - level[t], level[t]);
    spread = fma(gain, of_noise, of_level);
  }
  sd_level ~ normal(0, 100);
  sigma ~ normal(0, 300);
  y ~ normal(level[ : N], sqrt(total));
}
