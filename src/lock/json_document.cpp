// The JSON library keeps no lines, and its errors quote the text. So values are built from its
// events, and the line is told from how far it has read.

#include "base/json_document.h"

#include <algorithm>
#include <istream>
#include <sstream>
#include <utility>

#include "base/format.h"
#include "lock/document.h"

namespace willrun {
namespace {

class JsonEvents {
 public:
  explicit JsonEvents(std::string_view text) : text_(text), stream_(std::string(text)) {}

  LockValue read() && {
    Json::sax_parse(stream_, this);
    if (top_.items.empty()) fail_at_line(1, "a value should be a table");
    return std::move(top_.items.front());
  }

  static bool null() { return true; }
  bool boolean(bool value) {
    add(value ? LockValue::Kind::True : LockValue::Kind::False);
    return true;
  }
  bool other() {
    add(LockValue::Kind::Other);
    return true;
  }
  bool number_integer(int64_t /*value*/) { return other(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return other(); }
  bool binary(const Json::binary_t& /*value*/) { return other(); }
  bool number_unsigned(uint64_t value) {
    add(LockValue::Kind::Count).count = value;
    return true;
  }
  bool string(const std::string& value) {
    add(LockValue::Kind::Text).text = value;
    return true;
  }
  bool key(const std::string& name) {
    key_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) { return open(LockValue::Kind::Table); }
  bool start_array(size_t /*size*/) { return open(LockValue::Kind::List); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    fail_at_line(line(),
                 position > text_.size() ? "not valid JSON: it ends too soon" : "not valid JSON");
  }

 private:
  /// Of the last character that was read.
  size_t line() {
    const auto read =
        static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < std::min(read, text_.size()); ++counted_) {
      if (text_[counted_] == '\n') ++line_;
    }
    return line_;
  }

  LockValue& add(LockValue::Kind kind) {
    constexpr size_t kMostValues = 1'000'000;
    if (++values_ > kMostValues)
      fail_at_line(line(), formatted("it passes the limit of {} values", kMostValues));
    LockValue& parent = *open_.back();
    parent.items.push_back({kind, line()});
    if (parent.kind == LockValue::Kind::Table) parent.items.back().key = std::move(key_);
    return parent.items.back();
  }

  bool open(LockValue::Kind kind) {
    if (std::ssize(open_) > LockValue::kDeepest)
      fail_at_line(line(), formatted("it is nested more than {} deep", LockValue::kDeepest));
    open_.push_back(&add(kind));
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  LockValue top_{LockValue::Kind::List};
  std::vector<LockValue*> open_ = {&top_};
  std::string key_;
  size_t values_ = 0;
  size_t counted_ = 0;
  size_t line_ = 1;
};

}  // namespace

LockValue read_json_document(std::string_view text) { return JsonEvents(text).read(); }

}  // namespace willrun
