functions {
  vector spectral_sd(data vector squares, real amplitude, real length) {
    real rate = sqrt(3) / length;
    return 2 * amplitude * rate ^ 1.5 * inv(square(rate) + squares);
  }
}
data {
  int N;
  vector[N] x, y;
}
transformed data {
  vector[40] frequencies = linspaced_vector(40, 1, 40) * pi() / 7.4, squares = square(frequencies);
  matrix[N, 40] sines = sin((x + 3.7) * frequencies') * sqrt(2 / 7.4);
}
parameters {
  real<lower=0> length_f, sd_f, length_g, sd_g;
  vector[40] z_f, z_g;
}
model {
  {length_f, length_g} ~ inv_gamma(5, 5);
  {sd_f, sd_g} ~ std_normal();
  z_f ~ std_normal();
  z_g ~ std_normal();
  y ~ normal_id_glm(sines, 0, spectral_sd(squares, sd_f, length_f) .* z_f,
                    exp(sines * (spectral_sd(squares, sd_g, length_g) .* z_g)));
}
