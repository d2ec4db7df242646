#include "runtime/int8_graph.h"

#include <algorithm>
#include <unordered_set>

#include "graph/op.h"
#include "kernels/cpu/int8_conv.h"

namespace lt {
namespace {

// How far along a kernel's tail is. It only ever moves on.
enum class Stage : std::uint8_t { summed, biased, normalised, added, closed };

struct Bytes {
  Value node;
  Coding coding;
};

// An operation of ops/int8.h that has yet to be told the form of its result, so that its tail can
// still take in what follows. A concatenation has one for each part.
struct Draft {
  std::vector<Call> parts;
  Stage stage = Stage::summed;
  std::int64_t channels = 1;  // the axis
  std::optional<std::int64_t> joined_along{};
  std::optional<Coding> coding{};  // where the result needs no calibration
};

// What stands for one value of the float pass. The others are made from any one as they are needed.
struct Form {
  bool integer = false;  // whether it is computed from bytes
  Value real;
  std::optional<Bytes> bytes;
  std::optional<Draft> draft;
};

void set_coding(Attrs& attrs, const std::string& prefix, Coding coding) {
  attrs.set({prefix + "scale", coding.scale});
  attrs.set({prefix + "zero_point", coding.zero_point});
}

Call kernel_on(const Bytes& x, std::string_view name, const Shape& shape, Attrs attrs = {}) {
  attrs.set({"shape", shape});
  set_coding(attrs, "", x.coding);
  return {name, {x.node}, std::move(attrs)};
}

Call rescaling(const Bytes& x) { return kernel_on(x, "int8_rescale", x.node->spec.shape); }

void append(Call& kernel, const std::string& setting, const Values& operands) {
  kernel.attrs.set({setting, kernel.inputs.size()});
  kernel.inputs.insert(kernel.inputs.end(), operands.begin(), operands.end());
}

// As bytes with `coding`, or else as float32.
Value built(const Draft& draft, std::optional<Coding> coding) {
  Values parts;
  for (Call part : draft.parts) {
    if (coding) set_coding(part.attrs, "out_", *coding);
    parts.push_back(call(part.name, std::move(part.inputs), std::move(part.attrs)));
  }
  return draft.joined_along ? call("cat", parts, {{"dim", *draft.joined_along}}) : parts[0];
}

// The same operation on other inputs.
Value repeated(const Node& node, Values inputs, DType dtype) {
  auto copy = std::make_shared<Node>();
  copy->op = node.op;
  copy->attrs = node.attrs;
  copy->inputs = std::move(inputs);
  copy->spec = node.spec;
  copy->spec.dtype = dtype;
  copy->batch = node.batch;
  return copy;
}

bool suits_kernels(const Value& x) {
  const Spec& spec = x->spec;
  return spec.dtype == DType::float32 && spec.device == Device::cpu && spec.rank() >= 2 &&
         !spec.ragged() && count_of(spec.shape) > 0;
}

class Builder {
 public:
  Builder(const ForwardPass& pass, const Calibration& calibration)
      : pass_(pass), calibration_(calibration), sites_(pass) {}

  Int8Graph run() {
    for (const Value& node : sites_.nodes()) {
      if (!sites_[node].pending || sites_[node].constant) {
        form(node).real = node;
      } else if (suits_kernels(node) && visit(node)) {
        form(node).integer = true;
      } else {
        keep_float(node);
      }
    }
    for (const Value& output : pass_.outputs) graph_.outputs.push_back(real(output));
    list_floats();
    return std::move(graph_);
  }

 private:
  Form& form(const Value& node) { return forms_[node.get()]; }

  std::optional<Bytes> bytes(const Value& x) {
    Form& own = form(x);
    if (own.bytes || sites_[x].key.empty() || !suits_kernels(x)) return own.bytes;
    const auto coding =
        own.draft && own.draft->coding ? own.draft->coding : calibration_(sites_[x].key, x);
    if (!coding) return std::nullopt;
    Attrs attrs = {{"dtype", DType::uint8}};
    set_coding(attrs, "", *coding);
    return own.bytes = {own.draft ? built(*own.draft, coding) : call("quantize", {own.real}, attrs),
                        *coding};
  }

  Value real(const Value& x) {
    Form& own = form(x);
    if (own.real) return own.real;
    if (own.draft && (sites_[x].uses == 1 || !bytes(x))) {
      return own.real = built(*own.draft, std::nullopt);
    }
    Attrs attrs;
    set_coding(attrs, "", own.bytes->coding);
    return own.real = call("dequantize", {own.bytes->node}, attrs);
  }

  // A selection's length belongs to the mask that the float pass computes, so it stays with that.
  void keep_float(const Value& node) {
    const auto is_ragged = [](const Value& x) { return x->spec.ragged(); };
    Values inputs = node->inputs;
    if (!is_ragged(node) && std::ranges::none_of(inputs, is_ragged)) {
      for (Value& input : inputs) input = real(input);
    }
    form(node).real = inputs == node->inputs ? node : repeated(*node, inputs, node->spec.dtype);
  }

  void list_floats() {
    std::unordered_set<const Node*> reached;
    const auto is_new = [&](const Node& x) { return x.serial >= pass_.first_serial; };
    for (const Value& node : collect(graph_.outputs, is_new)) reached.insert(node.get());
    for (const Value& node : sites_.nodes()) {
      const Site& site = sites_[node];
      if (!site.pending || site.constant || only_moves(*node)) continue;
      if (reached.contains(node.get()) ||
          (!form(node).integer && reached.contains(form(node).real.get()))) {
        graph_.floats.push_back({std::string(node->op->name), site.layer});
      }
    }
  }

  // Each of these gives `node` an integer form, or returns false.
  bool visit(const Value& node) {
    const std::string_view name = node->op->name;
    if (name == "conv") return convolution(node);
    if (name == "matrix_product") return linear(node);
    if (std::ranges::none_of(node->inputs, [&](const Value& x) { return form(x).integer; })) {
      return false;
    }
    if (name == "batch_norm") return batch_norm(node);
    if (name == "add") return bias(node, 0) || bias(node, 1) || sum(node);
    if (name == "relu" || name == "leaky_relu") return activation(node);
    if (name == "cat") return concatenation(node);
    return resampling(node);
  }

  bool weighted(const Value& node, const Value& weight, std::string_view name) {
    const int place = sites_[weight].tensor;
    const Shape& shape = weight->spec.shape;
    if (place < 0 || sites_[node->inputs[0]].constant ||
        count_of(shape) / shape[0] > cpu::Int8Conv::kMostProducts) {
      return false;
    }
    graph_.weights.push_back(place);
    const ModelTensor& tensor = pass_.tensors[place];
    const auto x = tensor.bytes ? bytes(node->inputs[0]) : std::nullopt;
    if (!x) return false;
    Call kernel = kernel_on(*x, name, node->spec.shape, node->attrs);
    kernel.inputs.insert(kernel.inputs.end(), {tensor.bytes, tensor.scales});
    const bool biased = node->inputs.size() > 2;
    if (biased) append(kernel, "bias_at", {real(node->inputs[2])});
    form(node).draft = {.parts = {std::move(kernel)},
                        .stage = biased ? Stage::biased : Stage::summed,
                        .channels = shape.size() == 2 ? node->spec.rank() - 1 : 1};
    return true;
  }

  bool convolution(const Value& node) {
    return !node->attrs.flag("transposed") && node->attrs.integer("groups") == 1 &&
           weighted(node, node->inputs[1], "int8_conv");
  }

  bool linear(const Value& node) {
    const Value& turned = node->inputs[1];
    return sites_[turned].pending && turned->op->name == "permute" &&
           turned->attrs.integers("dims") == Shape{1, 0} &&
           weighted(node, turned->inputs[0], "int8_linear");
  }

  // The draft of `x`, if its tail is free to go on to `stage`.
  std::optional<Draft> open(const Value& x, Stage stage) {
    const std::optional<Draft>& draft = form(x).draft;
    return draft && draft->stage < stage && sites_[x].uses == 1 ? draft : std::nullopt;
  }

  std::optional<Draft> started(const Value& x) {
    const auto own = bytes(x);
    return own ? std::optional(Draft{.parts = {rescaling(*own)}, .stage = Stage::biased})
               : std::nullopt;
  }

  bool finish(const Value& node, Draft draft, Stage stage) {
    draft.stage = stage;
    form(node).draft = std::move(draft);
    return true;
  }

  bool bias(const Value& node, std::size_t at) {
    auto draft = open(node->inputs[1 - at], Stage::biased);
    const Value& bias = node->inputs[at];
    if (!draft || !sites_[bias].constant || bias->spec.dtype != DType::float32) return false;
    const Shape& shape = bias->spec.shape;
    const std::int64_t axis = draft->channels - node->spec.rank() + bias->spec.rank();
    if (node->inputs[1 - at]->spec.shape != node->spec.shape || axis < 0 ||
        shape[axis] != node->spec.shape[draft->channels] || shape[axis] != count_of(shape)) {
      return false;
    }
    append(draft->parts[0], "bias_at", {bias});
    return finish(node, *draft, Stage::biased);
  }

  bool batch_norm(const Value& node) {
    const Values operands(node->inputs.begin() + 1, node->inputs.end());
    if (!std::ranges::all_of(operands, [&](const Value& x) { return sites_[x].constant; })) {
      return false;
    }
    auto draft = open(node->inputs[0], Stage::normalised);
    if (!draft || draft->channels != 1) draft = started(node->inputs[0]);
    if (!draft) return false;
    append(draft->parts[0], "norm_at", operands);
    draft->parts[0].attrs.set({"eps", node->attrs.real("eps")});
    return finish(node, *draft, Stage::normalised);
  }

  bool sum(const Value& node) {
    const Values& terms = node->inputs;
    if (terms[0]->spec.shape != terms[1]->spec.shape) return false;
    const std::size_t head = open(terms[0], Stage::added) || !open(terms[1], Stage::added) ? 0 : 1;
    const auto other = bytes(terms[1 - head]);
    auto draft = open(terms[head], Stage::added);
    if (!draft) draft = started(terms[head]);
    if (!draft || !other) return false;
    append(draft->parts[0], "other_at", {other->node});
    set_coding(draft->parts[0].attrs, "other_", other->coding);
    return finish(node, *draft, Stage::added);
  }

  bool activation(const Value& node) {
    auto draft = open(node->inputs[0], Stage::closed);
    if (!draft) draft = started(node->inputs[0]);
    if (!draft) return false;
    const double slope = node->op->name == "relu" ? 0 : node->attrs.real("slope");
    for (Call& part : draft->parts) part.attrs.set({"slope", slope});
    return finish(node, *draft, Stage::closed);
  }

  bool concatenation(const Value& node) {
    Draft draft{.parts = {}, .joined_along = node->attrs.integer("dim")};
    for (const Value& input : node->inputs) {
      const auto part = bytes(input);
      if (!part) return false;
      draft.parts.push_back(rescaling(*part));
    }
    return finish(node, std::move(draft), Stage::added);
  }

  bool resampling(const Value& node) {
    const std::string_view name = node->op->name;
    const bool moves = only_moves(*node);
    const bool in_rows = node->spec.rank() <= 4;
    const bool blends = name == "interpolate" && !moves && node->attrs.text("mode") != "bicubic";
    const bool means = name.ends_with("avg_pool");
    if (!moves && !(in_rows && (blends || means || name.ends_with("max_pool")))) return false;
    const auto x = bytes(node->inputs[0]);
    if (!x) return false;
    const auto kernel = [&](std::string_view op) {
      return kernel_on(*x, op, node->spec.shape, node->attrs);
    };
    if (means) return finish(node, {.parts = {kernel("int8_mean_pool")}}, Stage::closed);
    if (blends) {
      return finish(node, {.parts = {kernel("int8_interpolate")}, .coding = x->coding},
                    Stage::closed);
    }
    Value moved;
    if (moves && name != "pixel_shuffle") {
      moved = repeated(*node, {x->node}, DType::uint8);
      if (name == "pad") moved->attrs.set({"value", x->coding.zero_point});
    } else {
      moved = built({.parts = {kernel(moves ? "int8_pixel_shuffle" : "int8_max_pool")}}, x->coding);
    }
    form(node).bytes = {moved, x->coding};
    return true;
  }

  const ForwardPass& pass_;
  const Calibration& calibration_;
  Sites sites_;
  std::unordered_map<const Node*, Form> forms_;
  Int8Graph graph_;
};

}  // namespace

Int8Graph in_integers(const ForwardPass& pass, const Calibration& calibration) {
  return Builder(pass, calibration).run();
}

}  // namespace lt
