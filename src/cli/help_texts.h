#pragma once

#include <array>
#include <string_view>

namespace willrun::cli {

inline constexpr const char* kPathHelp =
    "A wheel, library, program, archive, folder, Python environment or container image";

inline constexpr const char* kBuildHelp =
    "A wheel, library, program, archive, folder, Python environment, container image, lock file or "
    "requirements file, a wheel's URL, or pypi:REQUIREMENT";

inline constexpr const char* kMachineHelp = R"(MACHINE is one of:
  here                       this machine (the default)
  "RTX 4090", mi300x         a GPU, by its product name
  sm_86, 8.6, gfx90a, bmg    a GPU, by its architecture
  sm_86@535.104.05           a GPU with a given driver; also h100@cuda12.2
  node7.json, fleet/         a file from willrun snapshot, or a folder of them
  nodes.json                 a cluster: the output of kubectl get nodes -o json
  smi.txt, -                 pasted output of nvidia-smi, collect_env, rocminfo or lspci
  capture/                   a folder with a copy of a Linux machine's /sys
  sm_80,sm_90                several machines, separated by commas)";

inline constexpr const char* kSettingsHelp = R"(

A project can give on, os, cpu, python, ignore, strict and with-toolkit in its pyproject.toml.
A flag replaces the key of its name:
  [tool.willrun]
  on = ["t4", "h100@550.54.15"]
  ignore = ["torchcodec"])";

inline constexpr const char* kExitHelp = R"(

Exit status of check:
  0  the build runs (the verdict is runs, jit or unused)
  1  it does not run on the GPU (fails or cpu-only)
  2  an argument is wrong, or a PATH or MACHINE cannot be read
  3  willrun cannot be sure (partial or unknown))";

inline constexpr const char* kRulesHelp =
    R"(RULES have the form filter:value, and are separated by semicolons:
  0-5:eager;>5:inductor           graphs 0 to 5 run eagerly, and later ones use Inductor
  fn=make_mask:eager              a condition: fn, file, op, dtype, device, arch, has or training
  dtype=float64&!has=fp64:eager   & means "and", a comma means "or", and ! means "not"
  >=0:inductor|aot_eager          use the first of these backends that can compile the graph
  3:max_fusion_size=8             a setting for graph 3, with --inductor or --dynamo

The exit status is 2 if two rules conflict, and otherwise 0.)";

inline constexpr const char* kBisectHelp =
    R"(Your command follows the two dashes. It must exit with 0 when all is well, with 125 to skip
a run, and with any other status when the fault appears.

Exit status of bisect:
  0  the faulty graphs were found
  1  no graph is at fault
  2  an argument is wrong
  3  the search could not decide)";

inline constexpr const char* kRunHelp =
    R"(Your command follows the two dashes. It keeps its input, output and exit status. If anything
went wrong, the diagnosis follows on stderr.

)";

struct Examples {
  std::string_view command;  // empty for willrun by itself
  std::string_view lines;
};

inline constexpr std::array kExamples = {
    Examples{"", R"(
  willrun                                check the active Python environment on this machine
  willrun check kernels.whl --on h100    check a wheel for a GPU that you do not have
  willrun run -- python train.py         watch a real run, and say what went wrong
  willrun why train.log                  find the cause of an error
  willrun check --help                   see the options of one command)"},
    Examples{"check", R"(
  willrun check .venv --on t4,h100                   a Python environment, on two GPUs
  willrun check .venv --package vllm                 one package, on this machine
  willrun check docker://team/serve:1.4 --on a100    a container image, from its registry
  docker save serve:1.4 | willrun check -            the same, from Docker
  willrun check dist/*.whl --on fleet/ --strict      a release, on every node of a cluster)"},
    Examples{"inspect", R"(
  willrun inspect kernels.whl      list the GPU architectures that each library was built for
  willrun inspect -v build/        also list the libraries that each file needs)"},
    Examples{"devices", R"(
  willrun devices                  list this machine's GPUs
  willrun devices --on mi300x      show what a GPU that you do not have supports
  willrun devices --watch 2        print the free memory every two seconds)"},
    Examples{"snapshot", R"(
  willrun snapshot -o node7.json             later: willrun check PATH --on node7.json
  srun -N 100 willrun snapshot -o fleet/     save each node of a Slurm cluster)"},
    Examples{"pick", R"(
  willrun pick cuda12/ cuda13/ rocm/ cpu/
  pip install $(willrun pick dist/*.whl --on a100))"},
    Examples{"run", R"(
  willrun run -- python train.py
  willrun run -- ollama serve                       press Ctrl-C to get the diagnosis
  willrun run --on h100 --gate -- pytest tests/     in CI, for a GPU that it does not have)"},
    Examples{"why", R"(
  willrun why train.log
  willrun why "no kernel image is available for execution"
  python train.py 2>&1 | willrun why -
  willrun why train.log --in .venv --on v100     for an error from another machine
  willrun why --pid 4242                         check a process that is running)"},
    Examples{"cache", R"(
  willrun cache              show how much is kept about the layers of container images
  willrun cache --clear      remove it all)"},
    Examples{"explain", R"(
  willrun explain driver-too-old
  willrun explain                    list every code)"},
    Examples{"export", R"help(
  eval "$(willrun export env --on fleet/)"     install and build for a cluster's GPUs
  willrun export labels -o features.d/willrun  label a Kubernetes node)help"},
    Examples{"route", R"(
  willrun route --backends "0-5:eager;>5:inductor"
  willrun route --graph 7            show what the rules in your variables give graph 7)"},
    Examples{"bisect", R"(
  willrun bisect -- python train.py
  willrun bisect --repeat 3 -- pytest test_model.py     for a fault that comes and goes)"},
    Examples{"ops", R"(
  willrun ops add relu t
  willrun ops --generate wrappers/)"},
};

}  // namespace willrun::cli
