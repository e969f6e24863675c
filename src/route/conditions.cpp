#include "route/conditions.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/bounds.h"
#include "route/python_text.h"

namespace willrun {
namespace {

constexpr auto kSubjects = std::to_array<std::pair<std::string_view, Subject>>({
    {"fn", Subject::Function},
    {"function", Subject::Function},
    {"file", Subject::File},
    {"op", Subject::Operator},
    {"operator", Subject::Operator},
    {"dtype", Subject::Dtype},
    {"device", Subject::Device},
    {"arch", Subject::Arch},
    {"architecture", Subject::Arch},
    {"has", Subject::Feature},
    {"feature", Subject::Feature},
    {"training", Subject::Training},
});

constexpr auto kDtypeAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"double", "float64"},
    {"fp64", "float64"},
    {"float", "float32"},
    {"fp32", "float32"},
    {"half", "float16"},
    {"fp16", "float16"},
    {"bf16", "bfloat16"},
    {"fp8", "float8*"},
    {"long", "int64"},
    {"int", "int32"},
    {"short", "int16"},
    {"cfloat", "complex64"},
    {"cdouble", "complex128"},
});

constexpr auto kDtypes = std::to_array<std::string_view>({
    "float16",
    "float32",
    "float64",
    "bfloat16",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
    "complex32",
    "complex64",
    "complex128",
});

/// Families that each release of PyTorch adds to.
constexpr std::array kRareDtypes = {"float8*", "float4*", "int#",     "uint#",
                                    "q*int*",  "bits*",   "bcomplex*"};

std::string checked_dtype(std::string_view text) {
  consume_prefix(text, "torch.");
  std::string name = lower(text);
  if (const auto* alias = find_first(kDtypeAliases, [&](auto each) { return each.first == name; }))
    return std::string(alias->second);
  if (name == "float8") return "float8*";
  const auto is_of = [&](std::string_view family) { return matches_pattern(name, family); };
  const auto names = [&](std::string_view dtype) { return matches_pattern(dtype, name); };
  if (std::ranges::any_of(kDtypes, names) || std::ranges::any_of(kRareDtypes, is_of)) return name;
  throw Error(formatted("there is no dtype \"{}\"{}", text,
                        did_you_mean(name, {kDtypes.begin(), kDtypes.end()})));
}

/// An extension may add a kind, so only a near miss of a known one is refused.
std::string checked_device(std::string_view text) {
  const std::vector<std::string> known = {"cpu",  "cuda", "gpu", "xpu", "mps",  "meta", "xla",
                                          "mtia", "hpu",  "npu", "mlu", "musa", "tpu"};
  const std::string kind = lower(text.substr(0, text.find(':')));
  if (const std::string hint = did_you_mean(kind, known); !contains(known, kind) && !hint.empty())
    throw Error(formatted("there is no device \"{}\"{}", kind, hint));
  return lower(text);
}

/// With a dot at each end, so that whole parts are compared: ".cumsum." for "aten::cumsum".
std::string operator_parts(std::string_view name) {
  std::vector<std::string> parts;
  for (std::string_view part : split(name, ".:")) {
    constexpr std::array kImplied = {"torch", "ops", "aten", "nn", "functional", "F", "Tensor"};
    // torch.linalg.inv is called linalg_inv inside PyTorch, and logsigmoid log_sigmoid.
    for (const std::string_view family : {"linalg_", "fft_", "special_"}) {
      if (consume_prefix(part, family)) parts.emplace_back(family.substr(0, family.size() - 1));
    }
    if (part != "default" && !(parts.empty() && contains(kImplied, part))) parts.emplace_back(part);
  }
  std::string text = "." + join(parts, ".") + ".";
  std::erase(text, '_');
  return text;
}

/// Whether `pattern` names the whole of `path`, or what follows one of its separators.
bool names_the_end(std::string_view path, std::string_view pattern, char separator) {
  return matches_pattern(path, pattern) ||
         matches_pattern(path, formatted("*{}{}", separator, pattern));
}

std::string forward_slashed(std::string_view path) {
  consume_prefix(path, "./");
  std::string text(path);
  std::ranges::replace(text, '\\', '/');
  return text;
}

std::optional<bool> device_has(const GraphDevice& device, std::string_view feature) {
  if (device.gpu) return device.gpu->features[feature_named(feature)];
  // The other features are of a GPU's matrix hardware and software.
  if (device.kind() == "cpu") return feature == "fp64";
  if (device.kind() == "mps" && feature == "fp64") return false;
  return std::nullopt;
}

/// A graph on a GPU often holds a scalar on the CPU, which does not make it a CPU graph.
template <typename Ask>
std::optional<bool> of_every_device(const GraphFacts& graph, const Ask& ask) {
  const auto is_cpu = [](const GraphDevice& device) { return device.kind() == "cpu"; };
  if (std::ranges::all_of(graph.devices, is_cpu)) return ask(GraphDevice{"cpu"});
  std::optional<bool> all = true;
  for (const GraphDevice& device : graph.devices) {
    const std::optional<bool> answer = is_cpu(device) ? true : ask(device);
    if (answer == false) return false;
    if (!answer) all.reset();
  }
  return all;
}

std::optional<bool> answer(const Condition& condition, const GraphFacts& graph,
                           const Catalog& catalog) {
  const std::string& value = condition.value;
  switch (condition.subject) {
    case Subject::Function:
      return std::ranges::any_of(graph.functions, [&](const SourceFunction& each) {
        return names_the_end(each.name, value, '.') ||
               names_the_end(written_name(each.name), value, '.');
      });
    case Subject::File:
      return std::ranges::any_of(graph.functions, [&](const SourceFunction& each) {
        return names_the_end(forward_slashed(each.file), value, '/');
      });
    case Subject::Operator:
      return std::ranges::any_of(graph.operators, [&](const std::string& each) {
        return matches_pattern(operator_parts(each), "*" + value + "*");
      });
    case Subject::Dtype:
      return std::ranges::any_of(
          graph.dtypes, [&](const std::string& each) { return matches_pattern(each, value); });
    case Subject::Device:
      return of_every_device(graph, [&](const GraphDevice& each) -> std::optional<bool> {
        return each.name == value || each.kind() == value || (value == "gpu" && each.gpu);
      });
    case Subject::Arch:
      return of_every_device(graph, [&](const GraphDevice& each) -> std::optional<bool> {
        return each.gpu ? meets(*each.gpu, value, catalog) : false;
      });
    case Subject::Feature:
      return of_every_device(graph,
                             [&](const GraphDevice& each) { return device_has(each, value); });
    default: return graph.training;
  }
}

void check_value(Condition& condition, const Catalog& catalog) {
  std::string& value = condition.value;
  switch (condition.subject) {
    case Subject::File: value = forward_slashed(value); break;
    case Subject::Operator: value = operator_parts(value); break;
    case Subject::Dtype: value = checked_dtype(value); break;
    case Subject::Device: value = checked_device(value); break;
    case Subject::Arch: meets({}, value, catalog); break;
    case Subject::Feature: feature_named(value); break;
    case Subject::Training: {
      const std::string identity = typed_value(value).identity;
      if (identity != "0" && identity != "1") throw Error("training is either true or false");
      condition.negated = condition.negated != (identity == "0");
      break;
    }
    default: break;
  }
}

std::string_view take_key(std::string_view& text) {
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_letter) - text.begin());
  const std::string_view key = text.substr(0, length);
  text = python_strip(text.substr(length));
  return key;
}

}  // namespace

std::optional<Subject> subject_named(std::string_view key) {
  const auto* found = find_first(kSubjects, [&](auto each) { return each.first == key; });
  return found != nullptr ? std::optional(found->second) : std::nullopt;
}

std::optional<Condition> parse_condition(std::string_view text, const Catalog& catalog) {
  Condition condition{.negated = consume_prefix(text, "!")};
  text = python_strip(text);
  const auto subject = subject_named(take_key(text));
  if (!subject) return std::nullopt;
  condition.subject = *subject;
  if (subject == Subject::Training && text.empty()) return condition;

  const bool is_bound = subject == Subject::Arch && text.find_first_of("<>") == 0;
  if (consume_prefix(text, "!=")) {
    condition.negated = !condition.negated;
  } else if (!is_bound && !consume_prefix(text, "==") && !consume_prefix(text, "=")) {
    return std::nullopt;
  }
  text = python_strip(text);
  if (text.find_first_of("\"'") == 0) {
    if (text.size() < 2 || text.back() != text.front()) return std::nullopt;
    text = text.substr(1, text.size() - 2);
  }
  if (text.empty()) return std::nullopt;
  condition.value = text;
  check_value(condition, catalog);
  return condition;
}

std::string condition_hint(std::string_view text) {
  consume_prefix(text, "!");
  const std::string_view key = take_key(text);
  if (subject_named(key))
    return text.find_first_of("\"'") == std::string_view::npos ? "; it needs =value"
                                                               : "; a quote is not closed";
  if (key.empty() || !text.starts_with('=')) return "";
  std::vector<std::string> keys;
  keys.reserve(kSubjects.size());
  for (const auto& each : kSubjects) keys.emplace_back(each.first);
  return did_you_mean(key, keys);
}

bool holds(const Condition& condition, const GraphFacts& graph, const Catalog& catalog) {
  return answer(condition, graph, catalog) == !condition.negated;
}

}  // namespace willrun
