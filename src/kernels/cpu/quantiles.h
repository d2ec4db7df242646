#pragma once

#include "kernels/dual.h"

// Quantiles that have no closed form. Their slopes follow from those of the tail areas.
namespace lt::special {

// The logarithm of the gamma variable that has the area `p` below it, or above it if `upper`.
Dual gamma_log_quantile(Dual a, Dual p, bool upper);

// The logit of the beta variable that has the area `p` below it.
Dual beta_logit_quantile(Dual a, Dual b, Dual p);

// How the logarithm of a gamma variable moves with `a`, if the area below it stays the same.
double gamma_log_drift(Dual a, double log_x);

// The least count whose cumulative probability is at least `p`.
double poisson_quantile(double rate, double p);
double binomial_quantile(double trials, double logit, double p);
double negative_binomial_quantile(double failures, double logit, double p);

}  // namespace lt::special
