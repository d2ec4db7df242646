#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace lt {

// One setting of an operation: some numbers, or a text.
struct Attr {
  std::string name;
  std::vector<double> numbers;
  std::string text;

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Attr(std::string name, Number number)
      : name(std::move(name)), numbers{static_cast<double>(number)} {}
  template <typename Number>
  Attr(std::string name, const std::vector<Number>& numbers)
      : name(std::move(name)), numbers(numbers.begin(), numbers.end()) {}
  Attr(std::string name, std::string_view text) : name(std::move(name)), text(text) {}
  Attr(std::string name, DType dtype) : Attr(std::move(name), name_of(dtype)) {}
};

// The settings of an operation. The getters throw if the setting is absent.
class Attrs {
 public:
  Attrs() = default;
  Attrs(std::initializer_list<Attr> items) : items_(items) {}

  void set(Attr item);
  [[nodiscard]] bool has(std::string_view name) const;

  [[nodiscard]] double real(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const { return has(name) && real(name) != 0; }
  [[nodiscard]] Shape integers(std::string_view name) const;
  [[nodiscard]] const std::vector<double>& reals(std::string_view name) const {
    return get(name).numbers;
  }
  [[nodiscard]] const std::string& text(std::string_view name) const { return get(name).text; }
  [[nodiscard]] DType dtype() const { return dtype_named(text("dtype")); }

 private:
  [[nodiscard]] const Attr& get(std::string_view name) const;

  std::vector<Attr> items_;
};

}  // namespace lt
