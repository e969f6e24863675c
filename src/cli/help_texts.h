#pragma once

namespace willrun::cli {

inline constexpr const char* kPathHelp =
    "A library, executable, object, wheel, archive, folder or Python environment";

inline constexpr const char* kMachineHelp = R"(MACHINE is one of:
  here                       this machine (the default)
  "RTX 4090", mi300x         a product
  sm_86, 8.6, gfx90a, bmg    an architecture
  sm_86@535.104.05           either, with a driver; also h100@cuda12.2
  node7.json, fleet/         a snapshot, or a folder of them
  capture/                   a folder that holds a machine's sys/
  sm_80,sm_90                a list)";

inline constexpr const char* kExitHelp =
    "\n\nExit status: 0 runs, jit or unused, 1 fails or cpu-only, 2 bad input, 3 partial or "
    "unknown.";

inline constexpr const char* kRulesHelp = R"(RULES are filter:value, joined by semicolons:
  0-5:eager;>5:inductor              by graph id
  fn=make_mask:eager                 by fn, file, op, dtype, device, arch, has or training
  dtype=float64&!has=fp64:eager      & joins conditions, and a comma joins alternatives
  >=0:inductor|aot_eager             the first backend that can compile the graph
  3:max_fusion_size=8                settings

Exit status: 0, or 2 where rules conflict.)";

inline constexpr const char* kBisectHelp = R"(The command follows two dashes:
  willrun bisect -- python train.py

It exits 0 when all is well, 125 to skip a run, and otherwise when the fault appears.

Exit status: 0 found, 1 no graph is at fault, 2 bad input, 3 undecided.)";

}  // namespace willrun::cli
