#include "ops/conversions.h"

#include <array>

#include "base/collections.h"
#include "base/format.h"

namespace willrun::ops {

std::optional<Conversion> conversion_for(const Parameter& argument) {
  constexpr auto kElements = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"Tensor", "tensor"},
      {"int", "integer"},
      {"SymInt", "symbolic"},
      {"float", "real"},
      {"bool", "boolean"},
      {"Scalar", "scalar"},
      {"ScalarType", "dtype"},
      {"str", "text"},
      {"MemoryFormat", "memory_format"},
      {"Generator", "generator"},
  });
  const Type& type = argument.type;
  const auto* row =
      find_first(kElements, [&](const auto& each) { return each.first == type.base; });
  if (row == nullptr) return std::nullopt;
  const std::string_view element = row->second;
  if (type.is_tensor()) return Conversion{argument.is_written() ? "Written" : "Read", true};
  if (type.suffixes.empty()) return Conversion{std::string(element)};
  if (type.suffixes == "?") return Conversion{formatted("optional<{}>", element)};
  if (type.text() == "Tensor?[]") return Conversion{"indices"};

  const size_t size = type.list_size();
  const std::string list = size == 0 ? "[]" : formatted("[{}]", size);
  if (argument.is_written() || (type.suffixes != list && type.suffixes != list + "?"))
    return std::nullopt;
  if (type.base == "bool") {
    if (size == 0 || type.is_optional()) return std::nullopt;
    return Conversion{formatted("flags<{}>", size)};
  }
  return Conversion{
      formatted("{}<{}, {}>", type.is_optional() ? "OptionalList" : "List", element, size), true};
}

}  // namespace willrun::ops
