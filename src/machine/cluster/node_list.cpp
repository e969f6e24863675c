// Most of a node's JSON lists its cached images and its fields' managers, so a large cluster's runs
// to hundreds of megabytes. It is read as a stream of events, and only a few fields are kept.

#include "machine/cluster/node_list.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr std::string_view kGetNodes = "give the output of kubectl get nodes -o json";

struct KubernetesObject {
  std::string kind;  // the items of a NodeList have none
  ClusterNode node;
};

class NodeListReader : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool value) override { return keep(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return keep(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return keep(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return keep(text); }
  bool string(string_t& value) override { return keep(value); }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool start_object(size_t /*size*/) override {
    if (path_.size() == 2 && is_in_items()) {
      if (items_.size() == kMostNodes)
        throw Error(formatted("it passes the limit of {} nodes", kMostNodes));
      items_.emplace_back();
    }
    return open();
  }

  bool key(string_t& name) override {
    path_.back() = name;
    is_list_ = is_list_ || (path_.size() == 1 && name == "items");
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    throw Error(formatted("not valid JSON: {}; {}, unchanged",
                          cause.substr(0, cause.find("; last read")).substr(0, kLongestText),
                          kGetNodes));
  }

  std::vector<ClusterNode> nodes() && {
    if (has_next_page_) throw Error(formatted("it is one page of a longer list; {}", kGetNodes));
    if (!is_list_) items_ = {top_};
    if (items_.empty()) throw Error("its list of nodes is empty");
    std::vector<ClusterNode> nodes;
    for (KubernetesObject& item : items_) {
      if (item.kind.empty() && top_.kind != "List" && top_.kind != "NodeList")
        item.kind = top_.kind;
      if (!item.kind.empty() && item.kind != "Node")
        throw Error(formatted("it holds a \"{}\", which is not a Node; {}", item.kind, kGetNodes));
      if (item.node.name.empty())
        throw Error(
            formatted("node {} in it has no metadata.name; {}", nodes.size() + 1, kGetNodes));
      nodes.push_back(std::move(item.node));
    }
    return nodes;
  }

 private:
  static constexpr size_t kDeepest = 64;
  static constexpr size_t kMostNodes = 20'000;
  static constexpr size_t kMostFields = 4'000'000;
  static constexpr size_t kLongestText = 512;  // a label's key may have 317 characters

  bool open() {
    if (path_.size() == kDeepest)
      throw Error(formatted("its JSON is nested more than {} deep", kDeepest));
    path_.emplace_back();
    return true;
  }

  bool close() {
    path_.pop_back();
    return true;
  }

  [[nodiscard]] bool is_in_items() const { return path_.size() >= 2 && path_[0] == "items"; }

  /// Where a value at `path` in an object belongs; null for one that is not kept.
  static std::string* field_at(std::span<const std::string> path, KubernetesObject& object) {
    ClusterNode& node = object.node;
    if (path.size() == 1 && path[0] == "kind") return &object.kind;
    if (path.size() == 2 && path[0] == "metadata" && path[1] == "name") return &node.name;
    if (path.size() != 3) return nullptr;
    if (path[0] == "metadata" && path[1] == "labels") return &node.labels[path[2]];
    if (path[0] == "status" && path[1] == "capacity") return &node.capacity[path[2]];
    return path[0] == "status" && path[1] == "nodeInfo" ? &node.info[path[2]] : nullptr;
  }

  bool keep(std::string_view value) {
    const bool is_of_item = is_in_items() && !items_.empty();
    if (path_.size() == 2 && path_[0] == "metadata" && path_[1] == "continue")
      has_next_page_ = !value.empty();
    std::string* field =
        field_at(std::span(path_).subspan(is_of_item ? 2 : 0), is_of_item ? items_.back() : top_);
    if (field == nullptr) return true;
    if (std::max(value.size(), path_.back().size()) > kLongestText)
      throw Error(formatted("a name or label in it passes the limit of {} bytes", kLongestText));
    if (++fields_ > kMostFields)
      throw Error(formatted("it passes the limit of {} labels", kMostFields));
    *field = value;
    return true;
  }

  std::vector<std::string> path_;  // the key in each open object; empty for a list
  KubernetesObject top_;
  std::vector<KubernetesObject> items_;
  size_t fields_ = 0;
  bool is_list_ = false;
  bool has_next_page_ = false;
};

/// Without a prompt or kubectl's warnings above it, and without a Markdown fence.
std::string_view json_within(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('{')) text.remove_prefix(text.find("\n{") + 1);
  consume_suffix(text, "```");
  return text;
}

bool is_yaml_of_nodes(std::string_view text) { return trim(text).starts_with("apiVersion: v1"); }

bool is_table_of_nodes(std::string_view text) {
  const auto words = split(text.substr(0, text.find('\n')), " \t");
  return words.size() > 2 && words[0] == "NAME" && words[1] == "STATUS" && words[2] == "ROLES";
}

}  // namespace

std::string ClusterNode::label(const std::string& key) const {
  const auto found = labels.find(key);
  return found == labels.end() ? "" : found->second;
}

std::map<std::string, std::string> ClusterNode::labels_under(std::string_view prefix) const {
  std::map<std::string, std::string> found;
  for (auto each = labels.lower_bound(std::string(prefix));
       each != labels.end() && each->first.starts_with(prefix); ++each)
    found.emplace(each->first.substr(prefix.size()), each->second);
  return found;
}

bool is_from_kubectl(std::string_view opening) {
  constexpr size_t kLongestPreamble = 400;  // more than that is a report which quotes an object
  const std::string text = decode_log(opening);
  if (is_yaml_of_nodes(text) || is_table_of_nodes(text)) return true;
  const std::string_view json = json_within(text);
  const auto has = [&](std::string_view part) { return json.find(part) != std::string_view::npos; };
  return json.starts_with('{') && trim(text).size() - json.size() <= kLongestPreamble &&
         (has("\"apiVersion\"") || has("\"items\"") || has("\"metadata\"")) && !has("\"sources\"");
}

std::vector<ClusterNode> read_node_list(std::string_view bytes) {
  std::string text = decode_document(bytes);
  if (text.find('\033') != std::string::npos) text = without_colour(text);
  if (is_yaml_of_nodes(text)) throw Error(formatted("it is YAML; {}", kGetNodes));
  if (is_table_of_nodes(text)) throw Error(formatted("it is kubectl's table; {}", kGetNodes));
  NodeListReader reader;
  Json::sax_parse(json_within(text), &reader, Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return std::move(reader).nodes();
}

}  // namespace willrun
