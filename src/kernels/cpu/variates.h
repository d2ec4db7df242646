#pragma once

// Random variates that take a varying number of draws. Each is a pure function of its parameters
// and of `seed`, a uniform number whose 53 bits are the key of a stream of its own. So whatever
// keeps the seeds the same across chunks, threads and ranks keeps the variates the same.
//
// Parameters that make no sense give NaN.
namespace lt::special {

// A logarithm, since the variate itself underflows for a small shape.
double gamma_log_variate(double shape, double seed);

double poisson_variate(double rate, double seed);
double binomial_variate(double trials, double logit, double seed);

// An angle around 0, from -pi to pi.
double von_mises_variate(double concentration, double seed);

}  // namespace lt::special
