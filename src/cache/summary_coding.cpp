// A record is the members that `members_of` lists, in order. Those are all that BinaryReader sets;
// the loader adds the others later. A list starts with its length, and an optional with whether it
// is there. The types alone say how deep values nest, so no damage can exhaust the stack.

#include "cache/summary_coding.h"

#include <tuple>
#include <type_traits>

#include "base/error.h"
#include "cache/fields.h"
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

auto members_of(HostLayout& it) {
  return std::tie(it.kind, it.platform, it.soname, it.needed, it.delayed, it.rpath, it.runpath,
                  it.skips_default_folders, it.binds_now, it.is_program, it.interpreter,
                  it.host_needs);
}

auto members_of(LibraryHeaders& it) { return std::tie(it.type, it.layout, it.damage); }

// Tables are indexed by these, so a value past the last is refused.
auto last_of(Vendor /*any*/) { return kVendors.back(); }
auto last_of(ImageKind /*any*/) { return ImageKind::Unknown; }
auto last_of(Placement /*any*/) { return Placement::Data; }
auto last_of(FileKind /*any*/) { return FileKind::DeviceCode; }
auto last_of(FileType /*any*/) { return FileType::Other; }
auto last_of(HostNeed::Kind /*any*/) { return HostNeed::Kind::MacOs; }
auto last_of(CpuFeature /*any*/) { return CpuFeature::Lse; }

template <typename Value>
void encode_into(std::string& out, Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    put_integer(out, static_cast<uint64_t>(value), sizeof(Value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    put_text(out, value);
  } else if constexpr (requires { value.has_value(); }) {
    put_integer(out, value ? 1 : 0, 1);
    if (value) encode_into(out, *value);
  } else if constexpr (requires { value.begin(); }) {
    put_integer(out, value.size(), 4);
    for (auto& each : value) encode_into(out, each);
  } else {
    std::apply([&](auto&... each) { (encode_into(out, each), ...); }, members_of(value));
  }
}

template <typename Value>
void decode_into(FieldReader& fields, Value& value) {
  if constexpr (std::is_scalar_v<Value>) {
    value = static_cast<Value>(fields.integer(sizeof(Value)));
    if constexpr (std::is_enum_v<Value>) {
      if (value > last_of(value)) throw Error("a value is of no known kind");
    }
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = fields.text();
  } else if constexpr (requires { value.has_value(); }) {
    if (fields.integer(1) != 0) decode_into(fields, value.emplace());
  } else if constexpr (requires { value.begin(); }) {
    for (uint64_t left = fields.integer(4); left > 0; --left)
      decode_into(fields, value.emplace_back());
  } else {
    std::apply([&](auto&... each) { (decode_into(fields, each), ...); }, members_of(value));
  }
}

}  // namespace

std::string encode_summary(const FileSummary& summary) {
  const auto& whole = dynamic_cast<const StringsSummary&>(summary);
  StringsSummary copy;
  members_of(copy) = std::tie(whole.file, whole.damage, whole.strings, whole.compiler_release);
  std::string bytes;
  encode_into(bytes, copy);
  return bytes;
}

std::shared_ptr<const FileSummary> decode_summary(std::string_view bytes) try {
  auto summary = std::make_shared<StringsSummary>();
  decode_summary(bytes, *summary);
  return summary;
} catch (const Error&) {
  throw Error("what the cache holds of it is damaged; willrun cache --clear mends that");
}

void decode_summary(std::string_view bytes, StringsSummary& summary) {
  FieldReader fields(bytes);
  decode_into(fields, summary);
}

std::string encode_headers(LibraryHeaders headers) {
  std::string bytes;
  encode_into(bytes, headers);
  return bytes;
}

LibraryHeaders decode_headers(std::string_view bytes) {
  LibraryHeaders headers;
  FieldReader fields(bytes);
  decode_into(fields, headers);
  return headers;
}

}  // namespace willrun
