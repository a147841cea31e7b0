data {
  int N;
  array[N] int switched;
  row_vector[N] dist, arsenic, educ;
}
transformed data {
  row_vector[N] d = (dist - mean(dist)) / 100;
  row_vector[N] a = arsenic - mean(arsenic);
  row_vector[N] e = (educ - mean(educ)) / 4;
  matrix[N, 6] design = [d, a, e, d .* a, d .* e, a .* e]';
}
parameters {
  real alpha;
  vector[6] beta;
}
model {
  switched ~ bernoulli_logit_glm(design, alpha, beta);
}
