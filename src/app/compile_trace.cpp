// With TORCH_TRACE, each process writes a log of lines such as
//   V1225 10:55:28.728 4367 torch/_dynamo/utils.py:2009] {"dynamo_start": {...}, "frame_id": 1}
// whose payloads follow on lines that start with a tab. File names are numbers, which "str" records
// define. Every frame has a "dynamo_start", and those with a graph a "dynamo_output_graph", whose
// payload has a comment "# File: train.py:4 in mask, code: ..." before the operators of each line.
// The guards follow once it has compiled, and give the type of each variable that it used.

#include "app/compile_trace.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"

namespace willrun {
namespace {

template <typename Use>
void for_each_line(const std::string& path, const Use& use) {
  constexpr size_t kLongestLine = 1U << 20U;
  const host::File file(path);
  std::string block(size_t{1} << 16U, '\0');
  std::string line;
  uint64_t offset = 0;
  while (const size_t length = file.read_at(offset, block)) {
    offset += length;
    for (const char c : std::string_view(block.data(), length)) {
      if (c == '\n') {
        use(line);
        line.clear();
      } else if (line.size() < kLongestLine) {
        line += c;
      }
    }
  }
}

bool is_pytorchs(const SourceFunction& function) {
  return matches_pattern(function.file, "*-packages/torch/*") ||
         matches_pattern(function.file, R"(*-packages\torch\*)");
}

/// Dynamo puts one frame of its own around torch's modules and around decorated functions.
bool is_wrapper(const SourceFunction& function) {
  return base_name(function.file) == "external_utils.py";
}

/// From a guard's line, if it is about that variable.
std::string_view class_of(std::string_view variable, std::string_view line) {
  constexpr std::string_view kType = "type=<class '";
  const size_t source = line.find(formatted("Manager: source=L['{}'],", variable));
  const size_t type = line.find(kType, source);
  if (type == std::string_view::npos) return {};
  line.remove_prefix(type + kType.size());
  line = line.substr(0, line.find('\''));
  const size_t dot = line.rfind('.');  // only the built-in types have none
  return dot == std::string_view::npos ? "" : line.substr(dot + 1);
}

/// The class whose method of that name has this line. Empty if there is none.
std::string class_around(std::string_view source, uint64_t number, const std::string& method) {
  const std::vector<std::string_view> lines = split(source, "\n", EmptyParts::Keep);
  if (number == 0 || number > lines.size()) return "";
  const auto is_definition = [](std::string_view line) { return trim(line).starts_with("def "); };
  auto line = lines.begin() + static_cast<ptrdiff_t>(number - 1);
  // A decorated function starts at its first decorator.
  if (trim(*line).starts_with('@')) line = std::find_if(line, lines.end(), is_definition);
  size_t indent = std::string_view::npos;
  bool is_in_function = false;
  for (size_t i = std::min(static_cast<size_t>(line - lines.begin()) + 1, lines.size()); i-- > 0;) {
    std::string_view text = trim(lines[i]);
    const size_t own = lines[i].find_first_not_of(" \t");
    if (text.empty() || text.starts_with('#') || text.starts_with(')') || own >= indent) continue;
    indent = own;
    if (consume_prefix(text, "class "))
      return is_in_function ? std::string(trim(text.substr(0, text.find_first_of("(:[")))) : "";
    if (is_definition(text)) {
      if (is_in_function || !text.starts_with(formatted("def {}(", method))) break;
      is_in_function = true;
    }
  }
  return "";
}

class TraceReader {
 public:
  void read(const std::string& path) {
    files_.clear();
    frames_.clear();
    for_each_line(path, [this](std::string_view line) {
      if (line.starts_with('\t')) {
        add_payload(trim(line));
        return;
      }
      payload_ = Payload::Other;
      const size_t start = line.find("] {");
      if (start == std::string_view::npos) return;
      try {
        add(parse_within_limits(line.substr(start + 2)),
            matches_pattern(line.substr(0, start), "*_inductor*compile_fx.py:*") ||
                matches_pattern(line.substr(0, start), "*_inductor*codecache.py:*"));
      } catch (const Json::exception&) {
        return;
      } catch (const Error&) {
        return;
      }
    });
    payload_ = Payload::Other;
    for (auto& [id, frame] : frames_) name_graph(id, frame);
  }

  std::vector<TracedGraph> graphs() && {
    std::vector<TracedGraph> graphs;
    graphs.reserve(graphs_.size());
    for (auto& [id, graph] : graphs_) graphs.push_back(std::move(graph));
    return graphs;
  }

 private:
  /// One compilation of a frame.
  struct Frame {
    SourceFunction function;
    SourceFunction caller;  // the user's last line on the stack
    std::string owner;      // the class of `self`, or of the module that Dynamo wrapped
    bool is_wrapped = false;
    bool has_graph = false;
  };
  enum class Payload : uint8_t { Other, Graph, Guards };

  SourceFunction function_of(const Json& frame) {
    return {frame.at("name").get<std::string>(), files_[as_count(frame.at("filename"))],
            as_count(frame.at("line"))};
  }

  void add_payload(std::string_view line) {
    if (payload_ == Payload::Other) return;
    Frame& frame = frames_[payload_id_];
    if (payload_ == Payload::Graph) {
      if (frame.is_wrapped) add_place(frame.function, line);
    } else if (frame.owner.empty()) {
      frame.owner = class_of(frame.is_wrapped ? "fn" : "self", line);
    }
  }

  /// Keeps the first line of the user's own code in a wrapped graph, or else its first line.
  static void add_place(SourceFunction& best, std::string_view line) {
    if (!consume_prefix(line, "# File: ")) return;
    line = line.substr(0, line.find(", code: "));
    const size_t name = line.rfind(" in ");
    const size_t colon = line.rfind(':', name);
    if (name == std::string_view::npos || colon == std::string_view::npos) return;
    SourceFunction inner{std::string(line.substr(name + 4)), std::string(line.substr(0, colon)),
                         parse_number(line.substr(colon + 1, name - colon - 1)).value_or(0)};
    if (is_wrapper(best) || (is_pytorchs(best) && !is_pytorchs(inner))) best = std::move(inner);
  }

  /// A graph without code of the user's is named by their line that calls it.
  void name_graph(uint64_t id, Frame& frame) {
    SourceFunction& function = frame.function;
    if (!frame.has_graph || function.name.empty()) return;
    if (is_pytorchs(function) || is_wrapper(function)) {
      if (frame.is_wrapped && !frame.owner.empty()) function.name = "forward";
      if (!frame.caller.file.empty())
        function = {function.name, frame.caller.file, frame.caller.line};
    } else if (frame.is_wrapped) {
      frame.owner.clear();  // it is only what holds the user's code
    }
    std::vector<TracedFunction>& known = graphs_[id].functions;
    auto same =
        std::ranges::find_if(known, [&](const SourceFunction& each) { return each == function; });
    if (same == known.end()) same = known.insert(known.end(), {function, {}});
    if (!frame.owner.empty()) add_unique(same->classes, frame.owner);
  }

  void start(uint64_t id, const Json& stack) {
    Frame frame{.function = function_of(stack.at(stack.size() - 1))};
    frame.is_wrapped = is_wrapper(frame.function);
    for (const Json& each : stack) {
      SourceFunction place = function_of(each);
      if (!is_pytorchs(place) && !is_wrapper(place) && base_name(place.file) != "contextlib.py")
        frame.caller = std::move(place);
    }
    name_graph(id, frames_[id]);
    frames_[id] = std::move(frame);
  }

  void add(const Json& record, bool is_inductors) {
    if (record.contains("str")) files_[as_count(record["str"].at(1))] = record["str"].at(0);
    if (!record.contains("frame_id")) return;
    const uint64_t id = as_count(record["frame_id"]);
    payload_id_ = id;
    if (record.contains("dynamo_start")) start(id, record["dynamo_start"].at("stack"));
    if (record.contains("dynamo_cpp_guards_str")) payload_ = Payload::Guards;
    if (record.contains("dynamo_output_graph")) {
      graphs_[id].id = id;
      frames_[id].has_graph = true;
      payload_ = Payload::Graph;
    }
    if (is_inductors && graphs_.contains(id)) graphs_[id].reached_inductor = true;
  }

  std::map<uint64_t, std::string> files_;
  std::map<uint64_t, Frame> frames_;  // the latest of each id
  std::map<uint64_t, TracedGraph> graphs_;
  Payload payload_ = Payload::Other;  // that is being read
  uint64_t payload_id_ = 0;
};

}  // namespace

std::vector<TracedGraph> read_compile_traces(const std::vector<std::string>& folders) {
  TraceReader reader;
  for (const std::string& folder : folders) {
    for (const std::string& name : host::names_in(folder)) {
      if (name.ends_with(".log")) reader.read(join_path(folder, name));
    }
  }
  return std::move(reader).graphs();
}

void find_classes_in_source(TracedGraph& graph) {
  for (TracedFunction& function : graph.functions) {
    if (!function.classes.empty() || function.name.starts_with('<')) continue;
    std::string found =
        class_around(host::read_text(function.file), function.line, written_name(function.name));
    if (!found.empty()) function.classes.push_back(std::move(found));
  }
}

}  // namespace willrun
