// A report often shows its GPUs several times: in nvidia-smi's table, in collect_env, and as a
// program starts. Each of those is a listing, in which no GPU comes twice. This file only records
// the listings. Which of their GPUs are the same ones takes the catalog, and is for machine.cpp.

#include <map>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "base/version.h"
#include "catalog/rows.h"
#include "machine/pasted/fields.h"
#include "machine/pasted/text.h"

namespace willrun::pasted {
namespace {

constexpr size_t kLongestGpuName = 160;

struct Sighting {
  std::string name;
  std::string capability;  // "8.6"; ROCm's programs print one too, which is not CUDA's
  std::string target;      // "gfx90a:xnack-", "sm_120"
  std::string address;
  std::optional<uint64_t> memory;
  /// Its label has other uses, so it counts only if the catalog knows the name.
  bool is_loose = false;

  auto operator<=>(const Sighting&) const = default;
};

class Listings {
 public:
  /// `key` tells the GPUs of one listing apart, so one that repeats starts the next listing.
  void add(std::string_view tool, std::string_view key, Sighting gpu) {
    constexpr size_t kMostSightings = 4 * kMostNamedGpus;
    if (gpu.name.size() > kLongestGpuName || (gpu.name.empty() && gpu.target.empty())) return;
    // Under ZLUDA an AMD GPU runs CUDA builds, so it is a GPU of neither kind.
    if (mentions(gpu.name, "[ZLUDA]")) return;
    if (find(tool, key) != nullptr) close(tool);
    if (count_ >= kMostSightings) return;
    Listing& listing = open_[tool];
    if (listing.gpus.empty()) listing.number = ++last_number_;
    if (listing.gpus.size() == kMostNamedGpus) return;
    listing.keys.emplace(key, listing.gpus.size());
    listing.gpus.push_back(std::move(gpu));
    ++count_;
  }

  /// For a tool that does not number its GPUs.
  void add_next(std::string_view tool, Sighting gpu) {
    add(tool, formatted("#{}", open_[tool].gpus.size()), std::move(gpu));
  }

  Sighting* find(std::string_view tool, std::string_view key) {
    Listing& listing = open_[tool];
    const auto found = listing.keys.find(key);
    return found == listing.keys.end() ? nullptr : &listing.gpus[found->second];
  }

  Sighting* last(std::string_view tool) {
    std::vector<Sighting>& gpus = open_[tool].gpus;
    return gpus.empty() ? nullptr : &gpus.back();
  }

  /// A log may repeat one listing without end, and only the first is kept.
  void close(std::string_view tool) {
    Listing& listing = open_[tool];
    const size_t size = listing.gpus.size();
    if (size == 0) return;
    if (!closed_.try_emplace({tool, std::move(listing.gpus)}, listing.number).second)
      count_ -= size;
    listing = {};
  }

  [[nodiscard]] uint64_t last_number() const { return last_number_; }

  void write(host::Capture& capture) {
    for (const auto& [tool, listing] : open_) close(tool);
    std::map<uint64_t, const Closed*> in_order;
    for (const auto& [listing, number] : closed_) in_order.emplace(number, &listing);
    for (const auto& [number, listing] : in_order) {
      for (const Sighting& gpu : listing->second) {
        capture.add(kGpuSource)
            .set("listing", number)
            .set("tool", listing->first)
            .set_if("name", gpu.name)
            .set_if("capability", gpu.capability)
            .set_if("target", gpu.target)
            .set_if("address", gpu.address)
            .set_if("memory", gpu.memory)
            .set_if("loose", gpu.is_loose ? "yes" : "");
      }
    }
  }

 private:
  struct Listing {
    uint64_t number = 0;
    std::map<std::string, size_t, std::less<>> keys;
    std::vector<Sighting> gpus;
  };
  using Closed = std::pair<std::string_view, std::vector<Sighting>>;

  std::map<std::string_view, Listing> open_;  // by tool
  std::map<Closed, uint64_t> closed_;
  uint64_t last_number_ = 0;
  size_t count_ = 0;
};

/// From "49140MiB", "11.0 GiB" or "25149440(0x17fc000) KB".
std::optional<uint64_t> size_in_bytes(std::string_view text) {
  constexpr size_t kMostDigits = 10;
  text = trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  std::string_view unit = trim(text.substr(number.size()));
  if (unit.starts_with('(')) unit = text_after(unit, ") ");
  const size_t dot = std::min(number.find('.'), number.size());
  const auto whole = dot <= kMostDigits ? parse_number(number.substr(0, dot)) : std::nullopt;
  if (!whole || *whole == 0) return std::nullopt;
  if (unit.starts_with("KB")) return *whole << 10U;
  if (unit.starts_with("MiB")) return *whole << 20U;
  if (!unit.starts_with("GiB") || dot > 4) return std::nullopt;
  const uint64_t tenths = parse_number(text_after(number, ".").substr(0, 1)).value_or(0);
  return (*whole << 30U) + ((tenths << 30U) / 10);
}

/// "0000:01:00.0" for "00000000:01:00.0" or "01:00.0"; empty for anything else.
std::string whole_address(std::string_view text) {
  auto parts = split(text, ":.");
  if (parts.size() == 3) parts.insert(parts.begin(), "0");
  std::vector<uint64_t> numbers;
  for (const std::string_view part : parts) {
    if (const auto number = parse_number(part, 16)) numbers.push_back(*number);
  }
  if (parts.size() != 4 || numbers.size() != 4 || !mentions(text, ":")) return {};
  return host::pci_address(numbers[0], numbers[1], numbers[2], numbers[3]);
}

std::string capability_in(std::string_view text) {
  const std::string_view word = first_word(text);
  return std::string(matches_pattern(word, "#.#") || matches_pattern(word, "##.#") ? word : "");
}

std::string amd_target_in(std::string_view text) {
  const std::string_view word = first_word(text);
  const auto id = AmdTargetId::parse(word);
  return id && !id->is_generic() ? id->text() : "";
}

/// From "NAME (gfx90a:xnack-)", "NAME (UUID: ...)" or "NAME, and more".
Sighting named_gpu(std::string_view text) {
  text = trim(text.substr(0, 2 * kLongestGpuName));
  consume_prefix(text, "\"");
  std::string_view name = text;
  for (const std::string_view end : {" (", ",", "|", " - ", ":", "\"", "NoGCNArchName"})
    name = name.substr(0, name.find(end));
  return {.name = std::string(name_alone(name)), .target = amd_target_in(text_after(text, " ("))};
}

bool is_driver_version(std::string_view word) {
  return matches_pattern(word, "###.#*") && Version::parse(word).has_value();
}

class GpuReader {
 public:
  explicit GpuReader(host::Record& host) : host_(&host) {}

  void read(std::string_view text, host::Capture& capture) {
    using R = GpuReader;
    constexpr auto kRules = std::to_array<Rule<R>>({
        {"%%%%%%%%:%%:%%.%", &R::table_row},
        {"%%%%:%%:%%.%", &R::table_row},
        {"(nvgpu)", &R::tegra_row},
        {"nvsmi log", &R::query_start},
        {"gpu %%%%%%%%:%%:%%.%", &R::query_gpu},
        {"gpu %%%%:%%:%%.%", &R::query_gpu},
        {"product name:", &R::query_name},
        {"fb memory usage", &R::query_memory},
        {"driver version:", &R::driver},
        {"nvidia driver version:", &R::driver},
        {"kmd version:", &R::driver},
        {"cuda version:", &R::level},
        {"cuda umd version:", &R::level},
        {"rocm version:", &R::rocm},
        {"gpu #", &R::numbered_gpu},
        {"gpu models and configuration:", &R::only_gpu},
        {"gpu:", &R::typed_gpu},
        {"gpu type:", &R::typed_gpu},
        {"gpu model:", &R::typed_gpu},
        {"gpu model and memory:", &R::typed_gpu},
        {"accelerator:", &R::typed_gpu},
        {"device info:", &R::jax_devices},
        {"rocminfo", &R::agents_start},
        {"agent #", &R::agent},
        {"name: cuda:#", &R::comfy_device},
        {"name:", &R::agent_name},
        {"marketing name:", &R::marketing_name},
        {"size:", &R::pool_size},
        {"vga compatible controller", &R::pci_function},
        {"3d controller", &R::pci_function},
        {"display controller", &R::pci_function},
        {"processing accelerators", &R::pci_function},
        {"device #", &R::ggml_device},
        {"device: #", &R::tensorflow_device},
        {"device: cuda:#", &R::comfy_device},
        {"amd arch:", &R::comfy_target},
        {"inference compute", &R::ollama_device},
        {"with cuda capability sm_#", &R::torch_unfit_gpu},
        {"found gpu#", &R::torch_found_gpu},
        {"product brand:"},
        {"vendor name:"},
        {"cuda_home:"},
        {"cudnn version:"},
    });
    apply_rules(text, kRules, *this);
    for_each_row(text, [&](std::string_view row) { csv_row(row); });
    listings_.write(capture);
  }

 private:
  /// "| 0 NAME Off | 00000000:01:00.0 Off | ...", whose bars a Markdown page may have taken.
  void table_row(const Field& field) {
    constexpr std::array kModes = {"On", "Off", "N/A", "ERR!", "WDDM", "TCC", "MCDM"};
    constexpr size_t kRowLength = 200;
    auto words = split(field.before, " |");
    if (words.empty() || !contains(kModes, first_word(field.value))) return;
    if (words.back() == "WDDM" || words.back() == "TCC" || words.back() == "MCDM")
      set_once(*host_, "os", "windows");
    if (contains(kModes, words.back())) words.pop_back();
    const auto index = std::ranges::find_if(
        words.rbegin(), words.rend(),
        [](std::string_view word) { return word.size() <= 2 && parse_number(word).has_value(); });
    if (index == words.rend()) return;
    const size_t next_line = field.after.find('\n') + 1;
    const std::string_view rows =
        field.after.substr(0, std::min(field.after.find('\n', next_line), kRowLength));
    listings_.add("nvidia-smi", *index,
                  {.name = join({index.base(), words.end()}, " "),
                   .address = whole_address(field.label),
                   .memory = size_in_bytes(text_after(rows, "MiB /"))});
  }

  /// A Jetson's GPU has no bus.
  void tegra_row(const Field& field) {
    if (matches_pattern(field.before, "*0 *"))
      listings_.add("nvidia-smi", "0", {.name = std::string(last_word(field.before))});
  }

  void query_start(const Field& /*field*/) { is_in_query_ = true; }
  void query_gpu(const Field& field) { query_address_ = whole_address(last_word(field.label)); }

  void query_name(const Field& field) {
    Sighting gpu = named_gpu(field.value);
    gpu.address = std::exchange(query_address_, {});
    gpu.is_loose = gpu.address.empty();
    if (!gpu.is_loose) {
      listings_.add("nvidia-smi -q", gpu.address, gpu);
    } else if (brand_of(gpu.name)) {
      listings_.add_next("nvidia-smi -q", gpu);
    }
  }

  void query_memory(const Field& field) {
    Sighting* gpu = listings_.last("nvidia-smi -q");
    std::string_view total = trim(field.after);
    if (gpu != nullptr && !gpu->memory && consume_prefix(total, "Total:"))
      gpu->memory = size_in_bytes(total);
  }

  void driver(const Field& field) {
    constexpr size_t kToLevel = 40;
    const bool is_heading = is_in_query_ || mentions(field.before, "NVIDIA-SMI");
    note_driver(first_word(field.value), is_heading);
    expects_level_ = is_heading && host_->text("driver") == first_word(field.value) &&
                     matches_pattern(field.after.substr(0, kToLevel), "*CUDA *Version:*");
    is_in_query_ = false;
  }

  void note_driver(std::string_view version, bool is_heading) {
    if (!is_driver_version(version)) return;
    if (!host_->has("driver")) {
      host_->set("driver", version)
          .set("driver_listing", listings_.last_number() + (is_heading ? 1 : 0));
    } else if (Version::leading(version).value_or(Version{}).major !=
               Version::leading(host_->text("driver")).value_or(Version{}).major) {
      set_once(*host_, "other_driver", version);
    }
  }

  /// Anywhere but beside nvidia-smi's driver, these words mean a toolkit.
  void level(const Field& field) {
    if (std::exchange(expects_level_, false)) set_once(*host_, "cuda", capability_in(field.value));
  }

  /// In amd-smi's heading. Elsewhere it may be the ROCm that a package brings along.
  void rocm(const Field& field) {
    const std::string_view version = first_word(field.value);
    if (mentions(field.before, "AMD-SMI") || mentions(field.before, "AMDSMI"))
      set_once(*host_, "rocm", Version::parse(version) ? version : "");
  }

  /// "GPU 0: NAME", and SGLang's "GPU 0,1: NAME" and "GPU 0,1 Compute Capability: 8.0".
  void numbered_gpu(const Field& field) {
    const size_t end = std::min(field.value.find_first_not_of("0123456789,"), field.value.size());
    const auto indexes = split(field.value.substr(0, end), ",");
    std::string_view rest = field.value.substr(end);
    if (consume_prefix(rest, " Compute Capability:")) {
      for (const std::string_view index : indexes) {
        if (Sighting* gpu = listings_.find("list", index)) gpu->capability = capability_in(rest);
      }
    } else if (consume_prefix(rest, ": ") && is_letter(rest.front())) {
      Sighting gpu = named_gpu(rest);
      const bool is_from_smi = mentions(rest, "(UUID");
      gpu.is_loose = !is_from_smi && !brand_of(gpu.name);
      // Progress lines, such as "GPU 0: loss 0.31", would use up the room for listings.
      if (gpu.is_loose && gpu.name.front() >= 'a') return;
      for (const std::string_view index : indexes)
        listings_.add(is_from_smi ? "nvidia-smi -L" : "list", index, gpu);
    }
  }

  /// Under ROCm, collect_env names the first GPU alone.
  void only_gpu(const Field& field) {
    Sighting gpu = named_gpu(field.value);
    // ROCm gives the PCI id of a GPU whose name it does not know.
    std::string_view id = trim(field.rest_of_line());
    const bool is_id = consume_prefix(id, "Device ") && parse_number(first_word(id), 16);
    if (is_id) gpu.name = formatted("1002:{}", first_word(id));
    if (is_id || !gpu.target.empty() || brand_of(gpu.name)) listings_.add("collect_env", "0", gpu);
  }

  void typed_gpu(const Field& field) {
    Sighting gpu = named_gpu(field.value);
    gpu.is_loose = true;
    if (brand_of(gpu.name)) listings_.add("form", "0", std::move(gpu));
  }

  /// "NVIDIA A30-2, 2 local devices".
  void jax_devices(const Field& field) {
    const std::string_view kind = field.value.substr(0, field.value.find(", "));
    const std::string_view local = text_after(field.value, ", ");
    const Sighting gpu = named_gpu(kind.substr(0, kind.rfind('-')));
    if (!matches_pattern(local, "#* local device*") || !brand_of(gpu.name)) return;
    // Each copy costs time, and a log may repeat the line without end.
    if (std::exchange(has_jax_devices_, true)) return;
    const uint64_t count = std::min(parse_number(first_word(local)).value_or(1), kMostNamedGpus);
    for (uint64_t i = 0; i < count; ++i) listings_.add_next("jax", gpu);
  }

  void agents_start(const Field& /*field*/) {
    listings_.close("rocminfo");
    listings_.close("names");
    agent_ = Agent::None;
  }

  void agent(const Field& field) {
    if (first_word(field.value) == "1") agents_start(field);
    agent_ = Agent::Opened;
  }

  /// With grep, people leave out the agents' headings and much else.
  void agent_name(const Field& field) {
    if (std::string_view isa = field.value; consume_prefix(isa, "amdgcn-amd-amdhsa--")) {
      const std::string target = amd_target_in(isa);
      Sighting* gpu = listings_.last(agents_tool_);
      if (gpu != nullptr && !gpu->target.empty() && target.starts_with(gpu->target + ":"))
        gpu->target = target;
      return;
    }
    const std::string target = amd_target_in(field.value);
    if (target.empty()) {
      agent_ = agent_ == Agent::Opened ? Agent::Cpu : Agent::None;
      return;
    }
    // clinfo prints such lines too, for the same GPUs.
    agents_tool_ = agent_ == Agent::Opened ? "rocminfo" : "names";
    listings_.add_next(agents_tool_, {.target = target});
    agent_ = Agent::Gpu;
  }

  void marketing_name(const Field& field) {
    Sighting named = named_gpu(field.value);
    Sighting* gpu = agent_ == Agent::Gpu ? listings_.last(agents_tool_) : nullptr;
    if (gpu != nullptr && gpu->name.empty()) {
      gpu->name = named.name.substr(0, kLongestGpuName);
    } else if (agent_ != Agent::Cpu && !mentions(lower(named.name), "ryzen") &&
               brand_of(named.name) == Vendor::Amd) {
      named.is_loose = true;
      listings_.add_next("marketing names", std::move(named));
    }
  }

  /// An agent's first pool is its whole memory.
  void pool_size(const Field& field) {
    Sighting* gpu = agent_ == Agent::Gpu ? listings_.last("rocminfo") : nullptr;
    if (gpu != nullptr && !gpu->memory && matches_pattern(field.value, "#*(0x*) KB*"))
      gpu->memory = size_in_bytes(field.value);
  }

  void pci_function(const Field& field) {
    std::string_view name = field.value;
    if (matches_pattern(name, "[####]:*")) name.remove_prefix(name.find(':'));
    if (!consume_prefix(name, ": ")) return;
    for (const std::string_view end : {" (rev ", " (prog-if"})
      name = name.substr(0, name.find(end));
    const auto vendor = brand_of(name.substr(0, kLongestGpuName));
    // Intel's accelerators are NPUs.
    if (!vendor || (vendor == Vendor::Intel && lower(field.label).starts_with('p'))) return;
    const Sighting gpu{.name = std::string(name),
                       .address = whole_address(last_word(field.before))};
    listings_.add("lspci", gpu.address.empty() ? gpu.name : gpu.address, gpu);
  }

  /// "Device 0: NAME, compute capability 8.6, VMM: yes", or with "gfx1100 (0x1100)".
  void ggml_device(const Field& field) {
    const std::string_view index = field.value.substr(0, field.value.find(':'));
    const std::string_view rest = text_after(field.value, ": ");
    if (!parse_number(index)) return;
    Sighting gpu = named_gpu(rest);
    gpu.capability = capability_in(text_after(rest, ", compute capability "));
    gpu.target = amd_target_in(text_after(rest, ", "));
    gpu.is_loose = gpu.capability.empty() && gpu.target.empty();
    if (gpu.is_loose && !brand_of(gpu.name)) return;
    gpu.memory = size_in_bytes(text_after(field.rest_of_line(), "VRAM: "));
    listings_.add("start-up", index, std::move(gpu));
  }

  /// "device: 0, name: NAME, pci bus id: 0000:01:00.0, compute capability: 8.6".
  void tensorflow_device(const Field& field) {
    const std::string_view line = field.rest_of_line();
    if (!matches_pattern(line, "#*, name: *, pci bus id: *")) return;
    Sighting gpu = named_gpu(text_after(line, "name: "));
    gpu.address = whole_address(first_word(text_after(line, "pci bus id: ")));
    gpu.capability = capability_in(text_after(line, "compute capability: "));
    if (!gpu.capability.empty() || brand_of(gpu.name))
      listings_.add("tensorflow", first_word(line), std::move(gpu));
  }

  /// "Device: cuda:0 NAME : cudaMallocAsync".
  void comfy_device(const Field& field) {
    const Sighting gpu = named_gpu(text_after(field.value, " "));
    if (brand_of(gpu.name)) listings_.add("comfyui", first_word(field.value), gpu);
  }

  void comfy_target(const Field& field) {
    listings_.add("comfyui's target", "0", {.target = amd_target_in(field.value)});
  }

  void ollama_device(const Field& field) {
    // The line is long enough to be wrapped, and this is its last key.
    std::string whole(
        field.after.substr(0, std::min(field.after.find("available="), field.after.find("msg="))));
    std::ranges::replace(whole, '\n', ' ');
    const std::string_view line = whole;
    const auto value = [&](std::string_view key) {
      std::string_view text = text_after(line, formatted(" {}=", key));
      return consume_prefix(text, "\"") ? text.substr(0, text.find('"')) : first_word(text);
    };
    const std::string library = lower(value("library"));
    if (!contains(std::array{"cuda", "rocm", "oneapi", "vulkan"}, library)) return;
    const std::string_view name = value("description");
    Sighting gpu{.name = std::string(name.empty() ? value("name") : name),
                 .target = amd_target_in(value("compute")),
                 .memory = size_in_bytes(value("total"))};
    if (library == "vulkan") {
      gpu.name = named_gpu(gpu.name).name;
      gpu.is_loose = true;
    } else if (library == "cuda") {
      gpu.capability = capability_in(value("compute"));
      if (value("driver") != "0.0") set_once(*host_, "cuda", capability_in(value("driver")));
    }
    listings_.add(library == "vulkan" ? "ollama's vulkan" : "ollama", value("id"), std::move(gpu));
  }

  /// "NAME with CUDA capability sm_120 is not compatible".
  void torch_unfit_gpu(const Field& field) {
    const std::string target = formatted("sm_{}", first_word(field.value));
    if (!CudaArch::parse(target)) return;
    const std::string_view name = field.before.substr(field.before.find_last_of(":\"'(]") + 1);
    const size_t brand = std::min(name.find("NVIDIA"), name.find("GeForce"));
    // Each process warns of each GPU, so the count is not known.
    listings_.add("torch", target,
                  {.name = std::string(trim(name.substr(brand < name.size() ? brand : 0))),
                   .target = target});
  }

  /// "Found GPU0 NAME which is of cuda capability 3.5", or "of compute capability (CC) 6.1".
  void torch_found_gpu(const Field& field) {
    const std::string_view rest = text_after(field.value, " ");
    std::string_view capability = text_after(rest, " capability ");
    consume_prefix(capability, "(CC) ");
    if (!mentions(rest, " which ")) return;
    listings_.add("torch's devices", first_word(field.value),
                  {.name = std::string(rest.substr(0, rest.find(" which "))),
                   .capability = capability_in(capability)});
  }

  /// Of --query-gpu. Without a heading, only a value whose shape is unmistakable is taken.
  void csv_row(std::string_view row) {
    std::vector<std::string_view> cells;
    const bool may_be_row = mentions(row, "name") || mentions(row, ",") ||
                            (!row.empty() && row.front() >= 'G' && row.front() <= 'T');
    if (may_be_row || !columns_.empty()) cells = split(row, ",", EmptyParts::Keep);
    for (std::string_view& cell : cells) cell = trim(cell);
    if (contains(cells, "name") || contains(cells, "gpu_name")) {
      listings_.close("csv");
      columns_ = std::move(cells);
      return;
    }
    if (cells.size() != columns_.size()) columns_.clear();
    if (!(columns_.empty() ? take_bare_cells(cells) : take_cells(cells))) {
      columns_.clear();
      listings_.close("csv");
    }
  }

  bool take_cells(const std::vector<std::string_view>& cells) {
    const auto cell = [&](std::string_view pattern) {
      const auto* column = find_first(
          columns_, [&](std::string_view each) { return matches_pattern(each, pattern); });
      return column == nullptr ? "" : cells[static_cast<size_t>(column - columns_.data())];
    };
    const std::string_view name = cell("name").empty() ? cell("gpu_name") : cell("name");
    const bool is_smis = !cell("driver_version").empty() || !cell("memory.*").empty() ||
                         !cell("compute_cap").empty();
    if (name.empty() || !is_letter(name.front())) return false;
    if (brand_of(name) != Vendor::Nvidia && !is_smis) return false;
    const Sighting gpu{.name = std::string(name),
                       .capability = capability_in(cell("compute_cap")),
                       .address = whole_address(cell("*bus_id")),
                       .memory = size_in_bytes(formatted("{} MiB", cell("memory.total*"))),
                       .is_loose = !is_smis};
    const std::string key = formatted("{}{}{}", cell("index"), cell("*uuid"), gpu.address);
    if (key.empty() && cell("timestamp").empty()) {
      listings_.add_next("csv", gpu);
    } else {
      listings_.add("csv", key.empty() ? name : key, gpu);  // with --loop, the rows repeat
    }
    note_driver(cell("driver_version"), false);
    return true;
  }

  bool take_bare_cells(const std::vector<std::string_view>& cells) {
    const auto is_name = [](std::string_view cell) {
      return cell.starts_with("NVIDIA ") || cell.starts_with("GeForce ") ||
             cell.starts_with("Tesla ") || cell.starts_with("Quadro ");
    };
    const auto is_value = [&](std::string_view cell) {
      return is_name(cell) || matches_pattern(cell, "#*") || cell.starts_with("GPU-") ||
             cell.starts_with('[');
    };
    const std::string_view* name = find_first(cells, is_name);
    if (name == nullptr || !std::ranges::all_of(cells, is_value)) return false;
    const Sighting gpu{.name = std::string(*name), .is_loose = true};
    if (parse_number(cells.front())) {
      listings_.add("csv", cells.front(), gpu);
    } else {
      listings_.add_next("csv", gpu);
    }
    for (const std::string_view cell : cells) {
      // With two parts it could be a power limit.
      if (matches_pattern(cell, "###.#*.#*")) note_driver(cell, false);
    }
    return true;
  }

  enum class Agent : uint8_t { None, Opened, Cpu, Gpu };

  host::Record* host_;
  Listings listings_;
  bool is_in_query_ = false;
  bool expects_level_ = false;
  bool has_jax_devices_ = false;
  std::string query_address_;
  Agent agent_ = Agent::None;
  std::string_view agents_tool_ = "rocminfo";
  std::vector<std::string_view> columns_;
};

}  // namespace

void read_gpus(std::string_view text, host::Capture& capture, host::Record& host) {
  GpuReader(host).read(text, capture);
}

}  // namespace willrun::pasted
