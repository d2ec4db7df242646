#include "runtime/int8_sites.h"

#include <algorithm>
#include <array>

#include "graph/op.h"

namespace lt {

bool only_moves(const Node& node) {
  static constexpr std::array<std::string_view, 11> kMoves = {
      "clone",   "contiguous",    "detach",          "expand",  "flip",   "narrow",
      "permute", "pixel_shuffle", "pixel_unshuffle", "reshape", "squeeze"};
  const std::string_view name = node.op->name;
  if (name == "pad") return node.attrs.real("value") == 0;
  if (name == "interpolate") return node.attrs.text("mode") == "nearest";
  return std::ranges::count(kMoves, name) > 0;
}

Sites::Sites(const ForwardPass& pass) {
  const auto is_pending = [&](const Node& x) { return x.serial >= pass.first_serial && !x.value; };
  nodes_ = collect(pass.outputs, is_pending);
  for (int i = 0; i < std::ssize(pass.tensors); ++i) {
    sites_[pass.tensors[i].node.get()] = {
        .key = "", .layer = pass.tensors[i].layer, .constant = true, .tensor = i};
  }
  std::unordered_map<std::string, int> seen;
  for (const Value& node : nodes_) {
    Site& site = sites_[node.get()];
    if (site.constant) continue;
    site.pending = is_pending(*node);
    if (!site.pending) {
      // A value that the model made and computed for itself has no known past.
      const bool given = node->serial < pass.first_serial;
      site.constant = node->spec.rank() == 0;
      if (!site.constant) site.layer = given ? "input" : "unknown";
      if (given) site.key = site.layer;
      continue;
    }
    const Site* own = nullptr;
    const Site* latest = nullptr;
    for (const Value& input : node->inputs) {
      Site& source = sites_.at(input.get());
      ++source.uses;
      if (source.constant) {
        if (own == nullptr && !source.layer.empty()) own = &source;
      } else if (latest == nullptr || source.layer_serial > latest->layer_serial) {
        latest = &source;
      }
    }
    site.constant = latest == nullptr;
    if (const Site* named = own != nullptr ? own : latest; named != nullptr) {
      site.layer = named->layer;
      site.layer_serial = named == own ? node->serial : named->layer_serial;
    }
    if (latest == nullptr) continue;
    if (only_moves(*node) || node->op->name == "interpolate") {
      site.key = latest->key;
      continue;
    }
    site.key = fmt::format("{}/{}", site.layer, node->op->name);
    if (const int count = ++seen[site.key]; count > 1) site.key += fmt::format("/{}", count);
  }
  for (const Value& output : pass.outputs) ++sites_.at(output.get()).uses;
}

}  // namespace lt
