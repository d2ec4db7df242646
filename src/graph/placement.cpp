#include "graph/placement.h"

#include <algorithm>

namespace lt {

Value moved(const Value& x, Device device) {
  if (x->spec.device == device) return x;
  // A constant or a dropout mask is quicker to make anew than to copy.
  const bool generated = x->op != nullptr && (x->op->name == "full" || x->op->name == "bernoulli");
  Attrs attrs = generated ? x->attrs : Attrs();
  attrs.set({"device", name_of(device)});
  return generated ? call(x->op->name, {}, attrs) : call("transfer", {x}, attrs);
}

Device bring_together(Call& c) {
  const auto on_gpu =
      std::ranges::find(c.inputs, Device::cuda, [](const Value& x) { return x->spec.device; });
  if (on_gpu == c.inputs.end()) return Device::cpu;
  for (Value& x : c.inputs) {
    if (x->spec.device == Device::cpu && !x->loose && x->spec.rank() > 0) {
      c.refuse(ErrorKind::device,
               "a tensor of shape {} is on {}, but one of shape {} is on {}. Move a tensor or a "
               "module with `$to(device)`.",
               text_of((*on_gpu)->spec.shape), name_of(Device::cuda), text_of(x->spec.shape),
               name_of(Device::cpu));
    }
    x = moved(x, Device::cuda);
  }
  return Device::cuda;
}

Device device_setting(const Call& c) {
  return c.attrs.has("device") ? device_named(c.attrs.text("device")) : Device::cpu;
}

}  // namespace lt
