// A summary is CBOR, in which text need not be UTF-8. Each value is an array of the members that
// `members_of` lists. Those are all that BinaryReader sets; the loader adds the others later.

#include "image/summary_coding.h"

#include <tuple>

#include "base/json_document.h"
#include "pyenv/binary_strings.h"

namespace willrun {
namespace {

auto members_of(Version& it) { return std::tie(it.major, it.minor, it.patch); }
auto members_of(Platform& it) { return std::tie(it.os, it.cpu); }
auto members_of(UnjudgedCode& it) { return std::tie(it.what, it.vendor); }

auto members_of(Image& it) {
  return std::tie(it.vendor, it.kind, it.target, it.version, it.new_compression);
}

auto members_of(ImageGroup& it) {
  return std::tie(it.section, it.placement, it.stub, it.images, it.count);
}

auto members_of(HostNeed& it) {
  return std::tie(it.kind, it.version, it.label, it.file, it.feature, it.is_blind);
}

auto members_of(BinaryFile& it) {
  return std::tie(it.kind, it.platform, it.soname, it.needed, it.run_path, it.image_groups,
                  it.cuda_toolkit, it.has_cuda_runtime, it.unjudged, it.kpack_paths, it.host_needs,
                  it.is_cpu_unchecked, it.is_program);
}

auto members_of(StringsSummary& it) {
  return std::tie(it.file, it.damage, it.strings, it.compiler_release);
}

template <typename Value>
constexpr bool kIsPlain = std::is_scalar_v<Value> || std::is_same_v<Value, std::string>;

template <typename Value>
Json encoded(Value& value) {
  if constexpr (kIsPlain<Value>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? encoded(*value) : Json();
  } else {
    Json array = Json::array();
    if constexpr (requires { value.begin(); }) {
      for (auto& each : value) array.push_back(encoded(each));
    } else {
      std::apply([&](auto&... each) { (array.push_back(encoded(each)), ...); }, members_of(value));
    }
    return array;
  }
}

template <typename Value>
void decode_into(const Json& json, Value& value) {
  if constexpr (kIsPlain<Value>) {
    json.get_to(value);
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.is_null()) decode_into(json, value.emplace());
  } else if constexpr (requires { value.begin(); }) {
    for (const Json& each : json) decode_into(each, value.emplace_back());
  } else {
    size_t at = 0;
    std::apply([&](auto&... each) { (decode_into(json.at(at++), each), ...); }, members_of(value));
  }
}

}  // namespace

std::string encode_summary(const FileSummary& summary) {
  const auto& whole = dynamic_cast<const StringsSummary&>(summary);
  StringsSummary copy;
  members_of(copy) = std::tie(whole.file, whole.damage, whole.strings, whole.compiler_release);
  std::string bytes;
  Json::to_cbor(encoded(copy), bytes);
  return bytes;
}

std::shared_ptr<const FileSummary> decode_summary(std::string_view bytes) try {
  auto summary = std::make_shared<StringsSummary>();
  decode_into(Json::from_cbor(bytes), *summary);
  return summary;
} catch (const Json::exception&) {
  throw Error("what the cache holds of it is damaged; willrun cache --clear mends that");
}

}  // namespace willrun
