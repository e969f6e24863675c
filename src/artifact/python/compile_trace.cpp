// With TORCH_TRACE, each process writes a log of lines such as
//   V1225 10:55:28.728 4367 torch/_dynamo/utils.py:2009] {"dynamo_start": {...}, "frame_id": 1}
// whose payloads follow on lines that start with a tab. File names are numbers, which "str" records
// define. Every frame has a "dynamo_start", and those with a graph a "dynamo_output_graph".

#include "artifact/python/compile_trace.h"

#include <map>

#include "base/collections.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"

namespace willrun {
namespace {

template <typename Use>
void for_each_record_line(const std::string& path, const Use& use) {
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
      } else if (line.size() < kLongestLine && !line.starts_with('\t')) {
        line += c;
      }
    }
  }
}

class TraceReader {
 public:
  void read(const std::string& path) {
    files_.clear();
    started_.clear();
    for_each_record_line(path, [this](std::string_view line) {
      const size_t start = line.find("] {");
      if (start == std::string_view::npos) return;
      try {
        add(Json::parse(line.substr(start + 2)),
            matches_pattern(line.substr(0, start), "*_inductor*compile_fx.py:*") ||
                matches_pattern(line.substr(0, start), "*_inductor*codecache.py:*"));
      } catch (const Json::exception&) {
        return;
      }
    });
  }

  std::vector<TracedGraph> graphs() && {
    std::vector<TracedGraph> graphs;
    graphs.reserve(graphs_.size());
    for (auto& [id, graph] : graphs_) graphs.push_back(std::move(graph));
    return graphs;
  }

 private:
  /// The frame itself, or for PyTorch's wrapper around a module, the user's line that called it.
  SourceFunction function_of(const Json& stack) {
    SourceFunction chosen;
    for (const Json& frame : stack) {
      const std::string& file = files_[frame.at("filename").get<uint64_t>()];
      const std::string folder(base_name(parent_path(file)));
      const bool is_wrapper =
          folder == "_dynamo" || (folder == "modules" && base_name(file) == "module.py");
      if (is_wrapper && !chosen.name.empty()) continue;
      chosen = {frame.at("name").get<std::string>(), file, frame.at("line").get<uint64_t>(),
                is_wrapper || &frame != &stack.back()};
    }
    return chosen;
  }

  void add(const Json& record, bool is_inductors) {
    if (record.contains("str")) files_[record["str"].at(1).get<uint64_t>()] = record["str"].at(0);
    if (!record.contains("frame_id")) return;
    const auto id = record["frame_id"].get<uint64_t>();
    if (record.contains("dynamo_start"))
      started_[id] = function_of(record["dynamo_start"].at("stack"));
    if (record.contains("dynamo_output_graph")) {
      TracedGraph& graph = graphs_[id];
      graph.id = id;
      if (started_.contains(id)) add_unique(graph.functions, started_[id]);
    }
    if (is_inductors && graphs_.contains(id)) graphs_[id].reached_inductor = true;
  }

  std::map<uint64_t, std::string> files_;
  std::map<uint64_t, SourceFunction> started_;
  std::map<uint64_t, TracedGraph> graphs_;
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

}  // namespace willrun
