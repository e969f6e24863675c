#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "model/graph.h"

namespace willrun {

enum class Subject : uint8_t { Function, File, Operator, Dtype, Device, Arch, Feature, Training };

/// Something that a rule asks of a graph, other than its id.
struct Condition {
  Subject subject = Subject::Function;
  std::string value;
  bool negated = false;

  /// Whether it can be answered before the frame is traced.
  [[nodiscard]] bool is_about_the_frame() const { return subject <= Subject::File; }
};

std::optional<Subject> subject_named(std::string_view key);

/// Reads "!has=fp64". Empty for text that is no condition; throws Error for a condition whose
/// value names nothing.
std::optional<Condition> parse_condition(std::string_view text, const Catalog& catalog);

/// What a term that is no condition may have meant, as the end of a sentence; else empty.
std::string condition_hint(std::string_view text);

/// Neither a condition nor its negation holds where the fact is unknown.
bool holds(const Condition& condition, const GraphFacts& graph, const Catalog& catalog);

}  // namespace willrun
