#pragma once

#include <functional>
#include <string>

#include "graph/op.h"

// The program behind tools/check-gpu. It builds graphs as the R code does.
namespace lt::check {

// main.cpp
bool is_simulated();
// Counts a check, and prints it if it fails.
void expect(bool holds, const std::string& what);
// Runs `body`, and expects the host not to wait for the GPU meanwhile.
void expect_no_wait(const std::string& what, const std::function<void()>& body);

// graphs.cpp. Random values depend on `key` alone, so they are the same on both devices.
Value evaluated(const Value& x);
Value normal(const Shape& shape, DType dtype, Device device, int key);
Value integers(const Shape& shape, std::int64_t high, Device device, int key);
Value filled(const Shape& shape, double value, DType dtype, Device device);
// Of a tensor with 4 axes.
Value laid_out(const Value& x, bool channels_last);
Value total(const Value& x);
Value mean_cross_entropy(const Value& scores, const Value& target, const Shape& void_ids);
Value batch_norm(const Value& x, const Value& weight, const Value& bias);
// The tutorial's `acc_camvid`, which is rewritten into one kernel.
Value tutorial_accuracy(const Value& scores, const Value& target, std::int64_t void_id);
Value dropout(const Value& x, int key);
// Targets of up to `length` varied labels. If `ragged`, only the first sample is of full size.
Attrs ctc_targets(const Shape& shape, std::int64_t length, bool ragged);
// The sum of the samples' losses, after a log-softmax if `softmax`.
Value ctc_loss(const Value& scores, const Attrs& targets, bool softmax);
// One step of variables that have gradients. `state` starts empty.
void adamw(Values& weights, Values& state, int step);
// The L2 norm of the difference over that of the reference, across all the values.
double relative_error(const Values& actual, const Values& expected);

// quantize.cpp. These have fixed scales and zero points.
Value quantized(const Value& x);
Value dequantized(const Value& q);
Value quantized_leaky_relu(const Value& q);

void check_kernels(bool few);
void check_ctc(bool few);
void check_quantization(bool few);
void check_step();
void write_timings(const std::string& path);

}  // namespace lt::check
