data {
  int N;
  vector[N] y;
}
transformed data {
  vector[N] squares = square(y);
}
parameters {
  real mu;
  real<lower=-1, upper=1> phi;
  real<lower=0> sigma;
  vector[N] z;
}
transformed parameters {
  vector[N] h = sigma * z;
  h[1] /= sqrt(1 - square(phi));
  for (t in 2 : N) {
    h[t] = fma(phi, h[t - 1], h[t]);
  }
  h += mu;
}
model {
  mu ~ normal(0, 2);
  sigma ~ std_normal();
  z ~ std_normal();
  target += -0.5 * (sum(h) + dot_product(squares, exp(-h)));
}
