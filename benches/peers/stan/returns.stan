data {
  int T;
  vector[T] y;
}
transformed data {
  vector[T] squares = square(y);
}
parameters {
  real mu;
  real<lower=-1, upper=1> phi;
  real<lower=0> sigma;
  vector[T] z;
}
transformed parameters {
  vector[T] h = sigma * z;
  h[1] /= sqrt(1 - square(phi));
  for (t in 2 : T) {
    h[t] = fma(phi, h[t - 1], h[t]);
  }
  h += mu;
}
model {
  mu ~ normal(0, 2);
  sigma ~ std_normal();
  z ~ std_normal();
  // y ~ normal(0, exp(h / 2)), without taking the log of each exp.
  target += -0.5 * (sum(h) + dot_product(squares, exp(-h)));
}
