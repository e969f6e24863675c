// native_functions.yaml is a list of mappings. Each has a schema under "func", and under "dispatch"
// the kernels by backend. With no "dispatch" and nothing structured, the kernel is implicit.

#include "ops/functions.h"

#include <yaml.h>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun::ops {
namespace {

/// The events of a document, one at a time.
class Events {
 public:
  explicit Events(std::string_view text) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text.data()),
                                 text.size());
  }
  ~Events() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  Events(Events&&) = delete;
  Events& operator=(Events&&) = delete;

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    const std::string_view problem =
        parser_.problem != nullptr ? parser_.problem : "it is not YAML";
    if (parser_.error == YAML_READER_ERROR)
      throw FormatError(std::string(problem), parser_.problem_offset);
    throw Error(formatted("line {}: {}", parser_.problem_mark.line + 1, problem));
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw Error(formatted("line {}: {}", event_.start_mark.line + 1, cause));
  }

  /// It lasts until the next event.
  [[nodiscard]] std::string_view scalar() const {
    if (event_.type != YAML_SCALAR_EVENT) fail("expected plain text here");
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  /// The next value's comma-separated words: of a scalar, a list, or a mapping's keys.
  std::vector<std::string> words() {
    std::vector<std::string> words;
    const auto add = [&] {
      for (const std::string_view word : split(scalar(), ", ")) words.emplace_back(word);
    };
    if (next() == YAML_SEQUENCE_START_EVENT) {
      while (next() != YAML_SEQUENCE_END_EVENT) add();
    } else if (event_.type == YAML_MAPPING_START_EVENT) {
      for (; next() != YAML_MAPPING_END_EVENT; skip_value()) add();
    } else {
      add();
    }
    return words;
  }

  bool flag() {
    next();
    return lower(scalar()) == "true";
  }

  void skip_value() {
    constexpr int kDeepest = 16;
    int depth = 0;
    do {
      const yaml_event_type_t type = next();
      if (type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT) ++depth;
      if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) --depth;
      if (depth > kDeepest) fail(formatted("nested deeper than the limit of {}", kDeepest));
    } while (depth > 0);
  }

 private:
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

Kernel kernel_among(const std::vector<std::string>& backends) {
  if (contains(backends, "CompositeImplicitAutograd")) return Kernel::Implicit;
  if (contains(backends, "CPU")) return Kernel::Cpu;
  const bool is_explicit = contains(backends, "CompositeExplicitAutograd") ||
                           contains(backends, "CompositeExplicitAutogradNonFunctional");
  return is_explicit ? Kernel::Explicit : Kernel::None;
}

Schema read_schema(Events& events) {
  events.next();
  const std::string_view text = events.scalar();
  try {
    return Schema::parse(text);
  } catch (const Error& error) {
    events.fail(error.what());
  }
}

Function read_function(Events& events) {
  Function function;
  std::optional<std::vector<std::string>> backends;
  bool is_delegated = false;
  bool is_ufunc = false;
  while (events.next() != YAML_MAPPING_END_EVENT) {
    const std::string_view key = events.scalar();
    if (key == "func") {
      function.schema = read_schema(events);
    } else if (key == "dispatch") {
      backends = events.words();
    } else if (key == "tags") {
      function.tags = events.words();
    } else if (key == "autogen") {
      function.autogen = events.words();
    } else if (key == "structured") {
      function.is_structured = events.flag();
    } else if (key == "manual_cpp_binding") {
      function.has_manual_binding = events.flag();
    } else if (key == "use_const_ref_for_mutable_tensors") {
      function.returns_const = events.flag();
    } else {
      is_delegated = is_delegated || key == "structured_delegate";
      is_ufunc = is_ufunc || key == "ufunc_inner_loop";
      events.skip_value();
    }
  }
  if (function.schema.name.without_overload().empty()) events.fail("the entry above has no func");
  if (backends) function.kernel = kernel_among(*backends);
  if (!backends && !function.is_structured && !is_delegated) function.kernel = Kernel::Implicit;
  if (is_ufunc) function.kernel = Kernel::Cpu;
  return function;
}

}  // namespace

std::vector<Function> parse_functions(std::string_view yaml) {
  Events events(yaml);
  events.next();
  if (events.next() != YAML_DOCUMENT_START_EVENT || events.next() != YAML_SEQUENCE_START_EVENT)
    throw Error("it is not a list of operators, as native_functions.yaml is");
  std::vector<Function> functions;
  for (auto type = events.next(); type != YAML_SEQUENCE_END_EVENT; type = events.next()) {
    if (type != YAML_MAPPING_START_EVENT) events.fail("expected an entry such as \"- func: ...\"");
    functions.push_back(read_function(events));
  }
  // What follows is read too, so that damage there is not passed over.
  events.next();
  if (events.next() != YAML_STREAM_END_EVENT) events.fail("expected only one list");
  return functions;
}

}  // namespace willrun::ops
