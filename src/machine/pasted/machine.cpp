// The listings of a text are laid over one another. A GPU of a later listing is paired with one
// that is known already wherever it can be, and tells more of it: nvidia-smi's table cuts a name
// short, and collect_env has it whole. A listing that has GPUs of a known vendor, none of which can
// be paired, is of another machine.

#include "machine/pasted/machine.h"

#include <map>
#include <set>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "catalog/product_names.h"
#include "machine/assumptions.h"
#include "machine/cpu.h"
#include "machine/features.h"
#include "machine/gpu_names.h"
#include "machine/macs.h"
#include "machine/pasted/fields.h"
#include "machine/pasted/text.h"

namespace willrun {
namespace pasted {
namespace {

/// How a GPU's architecture is known, from the least sure up.
enum class Basis : uint8_t { None, CutName, Chip, Product, Stated };

struct Gpu {
  Device device;
  Basis basis = Basis::None;
  std::set<std::string> archs;  // that it may have; empty for any
  const Product* product = nullptr;
  bool has_whole_name = false;
  std::optional<uint64_t> stated_memory;
};

/// In lower case and run together, less the words that a driver adds to a product's name.
std::string name_key(std::string_view name) {
  std::vector<std::string> words = lower_words(name);
  std::erase_if(words, [](const std::string& word) {
    return word == "nvidia" || word == "tesla" || word == "grid";
  });
  return join(words, "");
}

/// The products whose names start so, or else the one whose name is whole before the cut word.
std::vector<const Product*> products_starting(std::string_view start, const Catalog& catalog) {
  const std::string key = name_key(start);
  const auto starts_so = [&](const std::string& name) { return name_key(name).starts_with(key); };
  std::vector<const Product*> products;
  for (const Product& each : catalog.products) {
    if (each.vendor == Vendor::Nvidia &&
        (starts_so(each.name) || std::ranges::any_of(each.aliases, starts_so)))
      products.push_back(&each);
  }
  for (const std::string_view whole : {start, start.substr(0, start.find_last_of(" -"))}) {
    if (!products.empty()) break;
    for (const ProductMatch& match : match_products(catalog, whole))
      products.push_back(match.product);
  }
  return products;
}

Gpu from_cut_name(std::string_view start, const Catalog& catalog) {
  Gpu gpu;
  const std::vector<const Product*> products = products_starting(start, catalog);
  for (const Product* product : products) gpu.archs.insert(product->arch);
  if (gpu.archs.size() != 1) return gpu;
  gpu.basis = Basis::CutName;
  gpu.device = catalog.device_for_product(*products.front());
  gpu.device.data_center = std::ranges::all_of(products, &Product::data_center);
  return gpu;
}

Gpu from_whole_name(std::string_view name, const Catalog& catalog) {
  Gpu gpu{.has_whole_name = !name.empty()};
  const std::vector<ProductMatch> matches = match_products(catalog, name);
  for (const ProductMatch& match : matches)
    gpu.archs.insert(catalog.device_for_product(*match.product).arch);
  if (matches.size() != 1) return gpu;
  gpu.basis = Basis::Product;
  gpu.product = matches.front().product;
  gpu.device = catalog.device_for_product(*gpu.product);
  if (const uint64_t memory = matches.front().memory; memory != 0)
    (gpu.product->integrated ? gpu.device.memory.shared : gpu.device.memory.dedicated) = memory;
  return gpu;
}

Gpu from_pci_name(std::string_view name, const Catalog& catalog) {
  try {
    Device device = parse_gpu_name(name, catalog);
    // An id that the catalog lacks may come with a name that it has.
    if (device.arch.empty() && matches_pattern(name, "* [*] [*:*]"))
      device = parse_gpu_name(name.substr(0, name.rfind(" [")), catalog);
    if (device.arch.empty()) return {.device = device};
    return {.device = device, .basis = Basis::Chip, .archs = {device.arch}};
  } catch (const Error&) {
    return {};  // an unknown or ambiguous GPU is still one of the machine's
  }
}

std::optional<Device> stated_device(const host::Record& record, const Catalog& catalog) {
  if (record.has("target")) return catalog.device_for_target(record.text("target"));
  const bool is_cudas = brand_of(record.text("name")).value_or(Vendor::Nvidia) == Vendor::Nvidia;
  if (!record.has("capability") || !is_cudas) return std::nullopt;
  return device_from_architecture(record.text("capability"), catalog);
}

Gpu identify(const host::Record& record, const Catalog& catalog) {
  constexpr size_t kLongestName = 256;
  const std::string name = record.text("name").substr(0, kLongestName);
  Gpu gpu;
  if (record.text("tool") == "lspci" || (name.starts_with("1002:") && !mentions(name, " "))) {
    gpu = from_pci_name(name, catalog);
  } else if (std::string_view start = name; consume_suffix(start, "...")) {
    gpu = from_cut_name(start, catalog);
  } else {
    gpu = from_whole_name(name, catalog);
  }
  if (gpu.basis != Basis::Chip) gpu.device.name = name;
  if (gpu.basis == Basis::None) gpu.device.vendor = brand_of(name).value_or(Vendor::Nvidia);
  // HSA_OVERRIDE_GFX_VERSION changes the target and not the name, so both are kept for pairing.
  if (auto stated = stated_device(record, catalog)) {
    stated->name = gpu.device.name;
    if (stated->vendor == gpu.device.vendor && gpu.basis != Basis::None) {
      stated->integrated = gpu.device.integrated;
      stated->data_center = gpu.device.data_center;
      stated->memory = gpu.device.memory;
    } else {
      gpu.archs.clear();
    }
    gpu.archs.insert(stated->arch);
    gpu.device = *stated;
    gpu.basis = Basis::Stated;
  }
  return gpu;
}

/// How well two sightings fit one GPU, from not at all up.
enum class Fit : uint8_t { None, Possible, Alike, SameAddress };

Fit fit_of(const Gpu& one, const Gpu& other) {
  if (one.device.vendor != other.device.vendor) return Fit::None;
  if (one.product != nullptr && other.product != nullptr && one.product != other.product &&
      !name_key(one.product->name).starts_with(name_key(other.product->name)) &&
      !name_key(other.product->name).starts_with(name_key(one.product->name)))
    return Fit::None;
  const bool is_open = one.archs.empty() || other.archs.empty();
  if (!is_open && std::ranges::find_first_of(one.archs, other.archs) == one.archs.end())
    return Fit::None;
  if (!one.device.pci.empty() && one.device.pci == other.device.pci) return Fit::SameAddress;
  return is_open || one.basis == Basis::None || other.basis == Basis::None ? Fit::Possible
                                                                           : Fit::Alike;
}

void merge_into(Gpu& known, Gpu more) {
  if (more.basis > known.basis) std::swap(known, more);
  Device& device = known.device;
  if (device.name.empty() || (more.has_whole_name && !known.has_whole_name)) {
    device.name = more.device.name;
    known.has_whole_name = more.has_whole_name;
  }
  if (known.product == nullptr) known.product = more.product;
  if (device.pci.empty()) device.pci = more.device.pci;
  if (!device.integrated) device.integrated = more.device.integrated;
  device.data_center = device.data_center || more.device.data_center;
  // Programs round the size, or leave out what the driver keeps.
  known.stated_memory = std::max(known.stated_memory, more.stated_memory);
}

class Inventory {
 public:
  /// Returns false for a listing of another machine.
  bool add(const std::vector<Gpu>& listing, bool is_loose) {
    const size_t known = gpus_.size();
    std::vector<bool> is_taken(known);
    std::vector<bool> is_paired(listing.size());
    for (const Fit least : {Fit::SameAddress, Fit::Alike, Fit::Possible}) {
      for (size_t i = 0; i < listing.size(); ++i) {
        for (size_t k = 0; k < known && !is_paired[i]; ++k) {
          if (is_taken[k] || fit_of(gpus_[k], listing[i]) < least) continue;
          merge_into(gpus_[k], listing[i]);
          is_taken[k] = true;
          is_paired[i] = true;
        }
      }
    }
    const bool is_new = std::ranges::none_of(listing, [&](const Gpu& gpu) {
      return std::ranges::any_of(gpus_, [&](const Gpu& each) {
        return each.device.vendor == gpu.device.vendor &&
               (each.device.integrated == true) == (gpu.device.integrated == true);
      });
    });
    const bool is_ours = is_new || contains(is_paired, true);
    if (!is_ours || (is_loose && !is_new && listing.size() == 1)) return is_ours;
    for (size_t i = 0; i < listing.size() && gpus_.size() < kMostNamedGpus; ++i) {
      if (!is_paired[i]) gpus_.push_back(listing[i]);
    }
    return true;
  }

  [[nodiscard]] const std::vector<Gpu>& gpus() const { return gpus_; }

 private:
  std::vector<Gpu> gpus_;
};

struct Listing {
  std::vector<Gpu> gpus;
  bool is_loose = true;
};

std::map<uint64_t, Listing> listings_of(const host::Capture& capture, const Catalog& catalog) {
  constexpr size_t kMostNames = 64;  // each is compared with every product
  std::map<std::string, Gpu> identified;
  std::map<uint64_t, Listing> listings;
  for (const host::Record& record : capture.all(kGpuSource)) {
    const auto [entry, is_new] =
        identified.try_emplace(join({record.text("tool"), record.text("name"),
                                     record.text("target"), record.text("capability")},
                                    "\n"));
    if (is_new && identified.size() > kMostNames) break;
    if (is_new) entry->second = identify(record, catalog);
    Gpu gpu = entry->second;
    if (record.has("loose") && gpu.basis == Basis::None) continue;
    gpu.device.pci = record.text("address");
    gpu.stated_memory = record.number("memory");
    Listing& listing = listings[record.number("listing").value_or(0)];
    listing.is_loose = listing.is_loose && record.has("loose");
    listing.gpus.push_back(std::move(gpu));
  }
  return listings;
}

Driver stated_driver(const host::Record& host, const Device& device, const Catalog& catalog) {
  if (device.vendor == Vendor::Amd) {
    const auto rocm = Version::parse(host.text("rocm"));
    return {.level = rocm, .level_is_floor = rocm.has_value()};
  }
  if (device.vendor != Vendor::Nvidia) return {};
  const auto level = Version::parse(host.text("cuda"));
  const NvidiaTarget* row = catalog.nvidia_target(device);
  // A Jetson's driver is numbered on its own.
  if (!host.has("driver") || (row != nullptr && row->tegra)) return {.level = level};
  Driver driver = nvidia_driver(catalog, host.text("driver"));
  if (level > driver.level) {
    if (device.data_center && !driver.level_is_floor) driver.own_level = driver.level;
    driver.level = level;
    driver.level_is_floor = false;
  }
  if (host.has("wsl")) driver.home = Driver::Home::Windows;
  return driver;
}

HostInfo stated_host(const host::Record& record, const Catalog& catalog) {
  HostInfo host{.platform = {record.text("os"), record.text("cpu")},
                .os_name = record.text("os_name"),
                .python = PythonAbi::parse(record.text("python"))};
  if (host.os_name.empty() && !host.platform.os.empty())
    host.os_name = describe_platform({host.platform.os});
  if (record.has("wsl")) host.wsl = true;
  if (host.platform.os == "linux") {
    host.libc = CLibrary::parse(record.text("libc"));
    assume_libc_from_os_name(host, catalog);
  }
  read_cpu_features(record, host);
  return host;
}

Finding unknown_gpu(const Device& device) {
  const bool is_cut = device.name.ends_with("...");
  return {.code = Code::UnknownDevice,
          .severity = Severity::Warning,
          .message = is_cut ? formatted("nvidia-smi cut a GPU's name to \"{}\", which does not "
                                        "settle its architecture",
                                        device.name)
                            : formatted("the name \"{}\" does not settle the GPU's architecture",
                                        device.name),
          .fixes = {{device.vendor == Vendor::Nvidia
                         ? "Add the output of nvidia-smi --query-gpu=name,compute_cap --format=csv"
                         : "Add the output of rocminfo or lspci -nn"}},
          .subject = device.name};
}

void add_devices(Machine& machine, const std::vector<Gpu>& gpus, const host::Record& host,
                 const Catalog& catalog) {
  std::map<Vendor, uint64_t> counts;
  for (const Gpu& gpu : gpus) {
    Device device = gpu.device;
    const uint64_t index = counts[device.vendor]++;
    device.id = formatted("{}:{}", vendor_id(device.vendor), index);
    device.visibility.index = index;
    device.driver = stated_driver(host, device, catalog);
    if (gpu.stated_memory)
      (device.integrated == true ? device.memory.shared : device.memory.dedicated) =
          gpu.stated_memory;
    add_features(device, catalog, {.windows = machine.host.platform.os == "windows"});
    if (gpu.product != nullptr && machine.host.platform.cpu.empty())
      machine.host.platform.cpu = gpu.product->cpu;
    if (device.arch.empty()) add_unique(machine.findings, unknown_gpu(device));
    machine.devices.push_back(std::move(device));
  }
}

std::optional<Machine> stated_mac(const host::Record& record, const Catalog& catalog) {
  if (record.text("os") != "macos") return std::nullopt;
  auto mac = named_mac(record.text("apple_chip"), catalog);
  if (!mac) return std::nullopt;
  const std::string os_name = record.text("os_name");
  mac->host.os_version = Version::parse(text_after(os_name, "macOS "));
  if (mac->host.os_version) mac->host.os_name = os_name;
  mac->host.python = PythonAbi::parse(record.text("python"));
  return mac;
}

/// Of what was stated beside a listing, the driver alone can be traced to it.
host::Record without_driver(const host::Record& record) {
  host::Record rest;
  for (const auto& [key, value] : record.fields()) {
    if (key != "driver" && key != "cuda" && key != "other_driver") rest.set(key, value);
  }
  return rest;
}

Machine machine_from(const host::Capture& capture, const Catalog& catalog) {
  host::Record host = capture.first(kHostSource);
  const std::map<uint64_t, Listing> listings = listings_of(capture, catalog);
  Inventory inventory;
  std::vector<uint64_t> doubtful;
  for (const auto& [number, listing] : listings) {
    if (!listing.is_loose && !inventory.add(listing.gpus, false)) doubtful.push_back(number);
  }
  // Two programs may each have named one GPU of a machine that a later listing shows whole.
  std::string other;
  for (const uint64_t number : doubtful) {
    const std::vector<Gpu>& gpus = listings.at(number).gpus;
    if (inventory.add(gpus, false)) continue;
    const Device& first = gpus.front().device;
    if (other.empty()) other = first.name.empty() ? first.arch : first.name;
    if (host.number("driver_listing") == number) host = without_driver(host);
  }
  for (const auto& [number, listing] : listings) {
    if (listing.is_loose) inventory.add(listing.gpus, true);
  }
  if (auto mac = stated_mac(host, catalog); mac && inventory.gpus().empty()) return *mac;

  Machine machine{.host = stated_host(host, catalog)};
  add_devices(machine, inventory.gpus(), host, catalog);
  if (other.empty() && host.has("other_driver")) other = "driver " + host.text("other_driver");
  if (!other.empty()) {
    machine.findings.push_back(
        {.code = Code::SeveralMachines,
         .severity = Severity::Warning,
         .message = formatted("the text also names {}, so it seems to be about several machines; "
                              "only the first is used",
                              other),
         .subject = other});
  }
  if (machine.devices.empty()) machine.blind_spot = "the text names no GPU";
  return machine;
}

}  // namespace
}  // namespace pasted

bool is_pasted(const host::Capture& capture) { return !capture.all(pasted::kHostSource).empty(); }

Machine pasted_machine(const host::Capture& capture, const Catalog& catalog, std::string name) {
  Machine machine = pasted::machine_from(capture, catalog);
  machine.name = std::move(name);
  return machine;
}

bool may_be_same_machine(const Machine& pasted, const Machine& here) {
  const auto agree = [](const auto& one, const auto& other) {
    return one == std::decay_t<decltype(one)>{} || other == std::decay_t<decltype(other)>{} ||
           one == other;
  };
  const auto is_there = [&](const Device& gpu) {
    return std::ranges::any_of(here.devices, [&](const Device& each) {
      return each.vendor == gpu.vendor &&
             (agree(gpu.arch, each.arch) || gpu.arch == each.visibility.arch) &&
             agree(gpu.pci, each.pci) && agree(gpu.driver.version, each.driver.version) &&
             (gpu.vendor != Vendor::Nvidia || !gpu.driver.version.empty() ||
              agree(gpu.driver.level, each.driver.level));
    });
  };
  const HostInfo& host = pasted.host;
  return agree(host.platform.os, here.host.platform.os) &&
         agree(host.platform.cpu, here.host.platform.cpu) &&
         (host.is_os_assumed || agree(host.libc, here.host.libc)) &&
         std::ranges::all_of(pasted.devices, is_there);
}

}  // namespace willrun
