data {
  int D, V, K;
  matrix[D, V] count;
}
transformed data {
  vector[D * V] flat_count = to_vector(count);
}
parameters {
  row_stochastic_matrix[D, K] theta;
  row_stochastic_matrix[K, V] phi;
}
model {
  target += dot_product(flat_count, to_vector(log(theta * phi)));
}
generated quantities {
  row_vector[V] first_document = theta[1] * phi;
  vector[D] first_word = theta * phi[ : , 1];
}
