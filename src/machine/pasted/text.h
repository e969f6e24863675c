#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "host/capture.h"
#include "model/listed_packages.h"
#include "model/target.h"

namespace willrun {

/// What the output of nvidia-smi, collect_env, rocminfo, lspci, pip and their like says.
struct PastedText {
  /// One record of "pasted" for the host and the driver, and one of "pasted_gpus" for each time
  /// that a GPU is listed. `interpret` makes a machine of it.
  host::Capture capture;
  PackageList packages;
  bool is_report = false;  // somebody wrote it, so it is more than a program's output
  bool mentions_gpu = false;
};

/// Takes any bytes, in time that is linear in them.
PastedText read_pasted_text(std::string_view bytes);

namespace pasted {

inline constexpr std::string_view kHostSource = "pasted";
inline constexpr std::string_view kGpuSource = "pasted_gpus";

/// Whether a log, as `decode_log` gives it, has an issue's markup or a person's sentences.
bool reads_as_report(std::string_view log);

// The readers of `plain_text`. Of two values for one thing, each keeps the first.
void read_gpus(std::string_view text, host::Capture& capture, host::Record& host);
void read_host(std::string_view text, host::Record& host);
/// The GPUs that its sentences name, in lower case.
std::set<std::string> mentioned_gpus(std::string_view text);
void add_mentioned_gpu(std::string name, host::Capture& capture);
PackageList read_packages(std::string_view text);

void set_once(host::Record& record, std::string_view key, std::string_view value);

/// The vendor that a word of a GPU's name gives away, such as "GeForce" or "Radeon".
std::optional<Vendor> brand_of(std::string_view name);

}  // namespace pasted
}  // namespace willrun
