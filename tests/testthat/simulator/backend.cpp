// The simulated GPU as one of LibTorch's devices, whose operations run on copies on the CPU.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <deque>
#include <set>
#include <span>

#include "simulator.h"

namespace lt::simulator {
namespace {

using at::Tensor;

const c10::Device kDevice(c10::kPrivateUse1, 0);
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// Time is counted in events. The GPU lags this many behind, unless the host waits for it.
constexpr std::intptr_t kLag = 64;
std::intptr_t queued = 0;
std::intptr_t completed = 0;

struct Arrival {
  std::intptr_t after;
  Tensor to, value;
};
std::deque<Arrival>& arrivals() {
  static auto* const queue = new std::deque<Arrival>;
  return *queue;
}

void complete(std::intptr_t event) {
  completed = std::max(completed, event);
  for (; !arrivals().empty() && arrivals().front().after < completed; arrivals().pop_front()) {
    arrivals().front().to.copy_(arrivals().front().value);
  }
}

void wait() {
  ++counts().waits;
  complete(++queued);
}

c10::StreamId stream = 0;
bool copy_unordered = false;
int operations_running = 0;

struct Streams final : c10::impl::DeviceGuardImplInterface {
  static c10::Stream with_id(c10::StreamId id) {
    return c10::Stream(c10::Stream::UNSAFE, kDevice, id);
  }

  c10::DeviceType type() const override { return kDevice.type(); }
  c10::Device exchangeDevice(c10::Device) const override { return kDevice; }
  c10::Device getDevice() const override { return kDevice; }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }

  c10::Stream getStream(c10::Device) const override { return with_id(stream); }
  c10::Stream getDefaultStream(c10::Device) const override { return with_id(0); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override { return with_id(1); }
  c10::Stream exchangeStream(c10::Stream to) const override {
    return with_id(std::exchange(stream, to.id()));
  }
  void synchronizeStream(const c10::Stream&) const override { wait(); }

  void record(void** event, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an event is its number, and is never followed.
    *event = reinterpret_cast<void*>(++queued);
    complete(queued - kLag);
  }
  void block(void*, const c10::Stream& waiting) const override {
    if (waiting.id() == 0) copy_unordered = false;
  }
  bool queryEvent(void* event) const override {
    return reinterpret_cast<std::intptr_t>(event) <= completed;
  }
  void synchronizeEvent(void*) const override { wait(); }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout>,
             std::optional<at::Device>, std::optional<bool>,
             std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, allocator(), kKeys, c10::dtype_or_default(type), format);
}

Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                     std::optional<at::ScalarType> type, std::optional<at::Layout>,
                     std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(size, stride, allocator(), kKeys,
                                           c10::dtype_or_default(type));
}

const Tensor& resize(const Tensor& x, c10::IntArrayRef size,
                     std::optional<at::MemoryFormat> format) {
  const OnDevice access;
  return at::native::resize_(x, size, format);
}

Tensor on_host(const Tensor& x) {
  return x.is_cpu() ? x : at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.scalar_type());
}

Tensor copy(const Tensor& from, const Tensor& to, bool non_blocking) {
  if (to.numel() == 0) return to;
  const OnDevice access;
  const Tensor& host = from.is_cpu() ? from : to;
  if (stream == 0) expect_ordered();
  if (operations_running == 0 && host.is_cpu()) {
    // Otherwise CUDA goes through pageable memory.
    const bool direct = is_pinned(host.const_data_ptr()) && from.strides() == to.strides() &&
                        from.scalar_type() == to.scalar_type();
    if (!non_blocking || !direct) {
      wait();
    } else if (to.is_cpu()) {
      arrivals().push_back({queued, to.fill_(1), on_host(from).clone()});
      return to;
    } else if (stream != 0) {
      ++counts().copies_beside;
      copy_unordered = true;
    }
  }
  on_host(to).copy_(on_host(from));
  return to;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) {
  return copy(from, to.sizes() == from.sizes() ? to : to.resize_(from.sizes()), false);
}

void expect_one_device(const c10::OperatorHandle& op, const c10::IValue& argument) {
  if (argument.isList()) {
    for (const c10::IValue& item : argument.toListRef()) expect_one_device(op, item);
  } else if (argument.isTensor() && argument.toTensor().defined()) {
    const Tensor& x = argument.toTensor();
    TORCH_CHECK(!x.is_cpu() || x.dim() == 0, op.schema().name(), " has tensors of two devices.");
  }
}

// What LibTorch's CUDA kernels refuse or do badly, though its CPU kernels do not.
void expect_cuda_kernel(const std::string& name, c10::ArrayRef<c10::IValue> arguments) {
  static const std::set<std::string> kProducts = {"aten::mm", "aten::bmm",   "aten::addmm",
                                                  "aten::mv", "aten::addmv", "aten::dot"};
  if (arguments.empty() || !arguments[0].isTensor()) return;
  const Tensor& x = arguments[0].toTensor();
  TORCH_CHECK(!kProducts.contains(name) || x.is_floating_point(), name,
              " is not implemented for integers on CUDA.");
  if (name.starts_with("aten::upsample_")) {
    const std::vector<std::int64_t> size = arguments[1].toIntVector();
    const std::int64_t count = x.size(0) * x.size(1) * c10::multiply_integers(size);
    TORCH_CHECK(std::max(count, x.numel()) <= simulated_gpu()->most_upsampled, name,
                " only supports tensors with less than INT_MAX elements.");
    TORCH_CHECK(!name.ends_with("_backward") || x.element_size() > 2, name,
                " would add up in half precision.");
  }
  if (name.starts_with("aten::convolution") && memory().workspace > 0) {
    try {
      const c10::DataPtr workspace = allocator()->allocate(memory().workspace * x.size(0));
    } catch (const c10::OutOfMemoryError&) {
      TORCH_CHECK(false, "GET was unable to find an engine to execute this computation");
    }
  }
}

// Unless told not to, cuDNN reads only 10 bits of the fraction of a float32.
void round_as_cudnn(const std::string& name, torch::jit::Stack& stack, std::size_t arguments) {
  if (!name.starts_with("aten::convolution") || !at::globalContext().allowTF32CuDNN()) return;
  for (c10::IValue& argument : std::span(stack).last(arguments).first(2)) {
    if (argument.toTensor().scalar_type() != at::kFloat) return;
    argument = argument.toTensor().clone();
    on_host(argument.toTensor()).view(at::kInt).bitwise_and_(-(1 << 13));
  }
}

void operate(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // On CUDA, these tell the host a value or a length.
  static const std::set<std::string> kWaiting = {"aten::_local_scalar_dense", "aten::equal",
                                                 "aten::masked_select", "aten::nonzero"};
  expect_ordered();
  if (kWaiting.contains(op.schema().name())) wait();
  const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
  for (const c10::IValue& argument : arguments) expect_one_device(op, argument);
  expect_cuda_kernel(op.schema().name(), arguments);
  ++operations_running;
  const std::shared_ptr<void> leave(nullptr, [](void*) { --operations_running; });
  const OnDevice access;
  round_as_cudnn(op.schema().name(), *stack, arguments.size());
  at::native::cpu_fallback(op, stack, true);
}

}  // namespace

Counts& counts() {
  static Counts instance;
  return instance;
}

void expect_ordered() {
  TORCH_CHECK(!copy_unordered, "The current stream has not waited for a copy on another.");
  TORCH_CHECK(!std::exchange(memory().overrun, false), "A kernel wrote outside a tensor.");
}

void register_backend() {
  c10::register_privateuse1_backend("simulated");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  const c10::impl::DeviceGuardImplRegistrar registrar(kDevice.type(), new Streams);
  c10::SetAllocator(kDevice.type(), allocator());

  const auto library = [](const char* space) -> torch::Library& {
    return *new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::PrivateUse1, __FILE__,
                               __LINE__);
  };
  library("_").fallback(torch::CppFunction::makeFromBoxedFunction<operate>());
  library("aten")
      .impl("empty.memory_format", empty)
      .impl("empty_strided", empty_strided)
      .impl("resize_", resize)
      .impl("_copy_from", copy)
      .impl("_copy_from_and_resize", copy_and_resize)
      .impl("as_strided", at::native::as_strided_tensorimpl)
      .impl("view", at::native::view)
      .impl("unfold", at::native::unfold)
      .impl("_reshape_alias", at::native::_reshape_alias)
      .impl("convolution", torch::CppFunction::makeFromBoxedFunction<operate>())
      .impl("convolution_backward", torch::CppFunction::makeFromBoxedFunction<operate>());
}

}  // namespace lt::simulator
