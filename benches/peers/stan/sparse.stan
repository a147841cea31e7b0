data {
  int N, P;
  matrix[N, P] X;
  vector[N] y;
}
parameters {
  real alpha;
  real<lower=0> sigma, tau;
  vector<lower=0>[P] lambda;
  vector[P] z;
}
transformed parameters {
  vector[P] beta = z .* inv_sqrt(inv_square(tau * lambda) + 0.25);
}
model {
  alpha ~ normal(0, 5);
  sigma ~ normal(0, 2);
  tau ~ cauchy(0, 0.05);
  lambda ~ cauchy(0, 1);
  z ~ std_normal();
  y ~ normal_id_glm(X, alpha, beta, sigma);
}
