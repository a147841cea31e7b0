// The part of BridgeStan's C interface that nutpie calls, over CmdStan's own copy of Stan.
//
// No package registry carries BridgeStan's C++ sources. Serving nutpie from here also means that both peers run the
// very same machine code for each gradient.

#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <stan/io/json/json_data.hpp>
#include <stan/services/util/create_rng.hpp>
#include <string>
#include <vector>

// Defined by the code that stanc generates.
stan::model::model_base& new_model(stan::io::var_context& data, unsigned int seed, std::ostream* messages);

namespace {

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const auto& name : names) text += (text.empty() ? "" : ",") + name;
  return text;
}

// Runs `work`, turning an exception into the interface's status and message.
template <typename Work>
int status_of(char** error, Work work) {
  try {
    work();
    return 0;
  } catch (const std::exception& exception) {
    if (error) *error = strdup(exception.what());
    return -1;
  }
}

}  // namespace

struct Model {
  std::unique_ptr<stan::model::model_base> stan;
  std::string name, unconstrained_names;
  // Indexed by whether transformed parameters, then generated quantities, are included.
  std::string names[2][2];
  int counts[2][2];

  Model(const char* json, unsigned int seed) {
    std::istringstream text(json && *json ? json : "{}");
    stan::json::json_data data(text);
    stan.reset(&new_model(data, seed, nullptr));
    name = stan->model_name();
    std::vector<std::string> unconstrained;
    stan->unconstrained_param_names(unconstrained, false, false);
    unconstrained_names = joined(unconstrained);
    for (bool transformed : {false, true}) {
      for (bool generated : {false, true}) {
        std::vector<std::string> constrained;
        stan->constrained_param_names(constrained, transformed, generated);
        names[transformed][generated] = joined(constrained);
        counts[transformed][generated] = constrained.size();
      }
    }
  }

  Eigen::Map<const Eigen::VectorXd> point(const double* values) const {
    return {values, static_cast<Eigen::Index>(stan->num_params_r())};
  }
};

#pragma GCC visibility push(default)
extern "C" {

int bs_major_version = 2, bs_minor_version = 9, bs_patch_version = 0;

Model* bs_model_construct(const char* json, unsigned int seed, char** error) {
  Model* model = nullptr;
  status_of(error, [&] { model = new Model(json, seed); });
  return model;
}
void bs_model_destruct(Model* model) { delete model; }
stan::rng_t* bs_rng_construct(unsigned int seed, char**) {
  return new stan::rng_t(stan::services::util::create_rng(seed, 0));
}
void bs_rng_destruct(stan::rng_t* rng) { delete rng; }
void bs_free_error_msg(char* error) { std::free(error); }

const char* bs_name(const Model* model) { return model->name.c_str(); }
const char* bs_model_info(const Model*) { return "STAN_THREADS=true"; }
const char* bs_param_names(const Model* model, bool transformed, bool generated) {
  return model->names[transformed][generated].c_str();
}
int bs_param_num(const Model* model, bool transformed, bool generated) { return model->counts[transformed][generated]; }
const char* bs_param_unc_names(const Model* model) { return model->unconstrained_names.c_str(); }
int bs_param_unc_num(const Model* model) { return model->stan->num_params_r(); }

int bs_param_constrain(const Model* model, bool transformed, bool generated, const double* unconstrained,
                       double* natural, stan::rng_t* rng, char** error) {
  return status_of(error, [&] {
    stan::rng_t unused;
    Eigen::VectorXd point = model->point(unconstrained), values;
    model->stan->write_array(rng ? *rng : unused, point, values, transformed, generated, nullptr);
    std::copy_n(values.data(), values.size(), natural);
  });
}

int bs_log_density_gradient(const Model* model, bool drop_constants, bool jacobian, const double* unconstrained,
                            double* value, double* gradient, char** error) {
  static thread_local stan::math::ChainableStack tape;
  return status_of(error, [&] {
    if (!drop_constants || !jacobian) throw std::invalid_argument("only the density that samplers use is served");
    stan::math::nested_rev_autodiff scope;
    Eigen::Matrix<stan::math::var, Eigen::Dynamic, 1> point = model->point(unconstrained);
    stan::math::var log_density = model->stan->log_prob_propto_jacobian(point, nullptr);
    log_density.grad();
    *value = log_density.val();
    Eigen::Map<Eigen::VectorXd>(gradient, point.size()) = point.adj();
  });
}

// The loader asks for these by name, but sampling never calls them.
#define NOT_SERVED(function) \
  int function() { std::abort(); }
NOT_SERVED(bs_param_unconstrain)
NOT_SERVED(bs_param_unconstrain_json)
NOT_SERVED(bs_param_initialize)
NOT_SERVED(bs_log_density)
NOT_SERVED(bs_log_density_hessian)
NOT_SERVED(bs_log_density_hessian_vector_product)
NOT_SERVED(bs_set_print_callback)
}
#pragma GCC visibility pop
