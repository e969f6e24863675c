#include <algorithm>

#include "base/bytes.h"
#include "base/format.h"
#include "host/files.h"
#include "host/probes/probe.h"
#include "host/probes/vendor_abi.h"

namespace willrun::host {
namespace {

using abi::hip::kNameSize;

Record describe_hip_device(const VendorApi& hip, int index) {
  const bool is_new = hip.has(abi::hip::kLayout6.function);
  const abi::hip::Layout& layout = is_new ? abi::hip::kLayout6 : abi::hip::kLayout5;
  alignas(uint64_t) std::array<char, 4096> buffer{};  // room for a later release to grow into
  if (const int status = hip.status(layout.function, buffer.data(), index))
    return VendorApi::failure(layout.function, status);

  const Bytes properties(std::string_view(buffer.data(), layout.size));
  Record record;
  record.set("address",
             pci_address(properties.u32(layout.pci_domain), properties.u32(layout.pci_bus),
                         properties.u32(layout.pci_device), 0));
  record.set_if("name", properties.slice(0, kNameSize).c_string());
  record.set_if("target", properties.slice(layout.arch_name, kNameSize).c_string());
  record.set("memory", properties.u64(layout.memory));
  record.set("warp_size", properties.u32(layout.warp_size));
  record.set("multiprocessors", properties.u32(layout.multiprocessors));
  // The old layout has the field, but HIP never fills it.
  int integrated = static_cast<int>(properties.u32(layout.integrated));
  if (is_new ||
      hip.succeeds("hipDeviceGetAttribute", &integrated, abi::hip::kIntegratedAttribute, index)) {
    record.set("integrated", integrated != 0 ? "yes" : "no");
  }
  return record;
}

}  // namespace

void probe_hip(const VendorApi& hip) {
  int version = 0;
  if (hip.succeeds("hipRuntimeGetVersion", &version) ||
      hip.succeeds("hipDriverGetVersion", &version)) {
    send("library",
         Record().set("level", formatted("{}.{}", version / 10'000'000, version / 100'000 % 100)));
  }
  int count = 0;
  if (!hip.require("hipGetDeviceCount", &count)) return;
  count = std::min<int>(count, kMostDevices);
  for (int index = 0; index < count; ++index)
    send("hip", describe_hip_device(hip, index).set("index", static_cast<uint64_t>(index)));

  // This starts each GPU, so it is done only where no file tells the free memory.
  if (exists("/sys/class/kfd")) return;
  for (int index = 0; index < count; ++index) {
    size_t free = 0;
    size_t total = 0;
    if (hip.succeeds("hipSetDevice", index) && hip.succeeds("hipMemGetInfo", &free, &total)) {
      send("hip_memory", Record().set("index", static_cast<uint64_t>(index)).set("free", free));
    }
  }
}

}  // namespace willrun::host
