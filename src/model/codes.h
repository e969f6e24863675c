#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

namespace willrun {

/// What a finding is about. Each has a row in the table in codes.cpp, in this order.
enum class Code : uint8_t {
  NoCodeForDevice,
  MissingKernels,
  SpecialisedKernels,
  CompiledAtRunTime,
  JitForced,
  JitDisabled,
  CodeInData,
  LinkInputOnly,
  NoGuarantee,
  UnknownMode,
  AssumedMode,
  UnknownImage,
  DriverTooOld,
  DriverTooNew,
  UnknownDriver,
  LeastDriver,
  MinorVersionCompatibility,
  MetalTooNew,
  MetalFunctionsTooNew,
  MisleadingTag,
  WrongVendor,
  WrongPlatform,
  SystemTooOld,
  ExecutableStack,
  CpuLacksInstructions,
  Crashed,
  LoadFailed,
  AssumedHost,
  FlagNotUsed,
  TakenFromText,
  SeveralMachines,
  NoGpuCode,
  CpuOnly,
  NoBinary,
  UnjudgedApi,
  UnjudgedCode,
  OptionalCodeOnly,
  StrayCode,
  AlternativeChosen,
  DamagedFile,
  UnreadFile,
  NoGpu,
  UnknownMachine,
  UnknownDevice,
  UnknownArchitecture,
  NoDriver,
  WrongDriver,
  NoComputeDriver,
  NoDriverLibrary,
  DriverMismatch,
  StubLibrary,
  CompatLibrary,
  WrongDriverLibrary,
  DriverNotReady,
  ComputeProhibited,
  ExclusiveMode,
  NoDeviceAccess,
  NotPassedToContainer,
  RefusedAtStart,
  DriverNotMounted,
  ForwardCompatibility,
  RuntimeNotInImage,
  DeviceWithheld,
  DeviceReserved,
  DeviceError,
  LibraryHung,
  LibraryCrashed,
  LibraryFailed,
  LibraryPrinted,
  HiddenByVariable,
  HiddenByMig,
  VariableMalformed,
  OverrideMalformed,
  OverrideIgnored,
  OrderDiffers,
  LibraryReplaced,
  UnknownOrder,
  UnknownVisibility,
  MissingLibrary,
  LibraryNotOnPath,
  MissingSymbol,
  MissingSymbolVersion,
  AbiMismatch,
  ShadowedLibrary,
  LibraryPassedOver,
  BundledDriver,
  RequiredLibrary,
  NoKernelData,
  OverrideApplied,
  OverrideRisky,
  IgpuNotCovered,
  ImagePart,
  CommandFails,
  CpuOnlyTorch,
  CpuOnlyBuild,
  OptionalPart,
  RunTimeKernels,
  NoKernelCompiler,
  CompilerLacksGpu,
  RequirementConflict,
  MissingRequirement,
  WrongNumpy,
  UnloadableModule,
  UnreadablePackage,
  LostRecord,
  PackagesOverlap,
  MixedCudaMajors,
  WheelReplaced,
  NoMatchingAlternative,
  LibraryTooOld,
  MissingFile,
  WrongPython,
  BundledRuntime,
  NeedsPreload,
  UnknownLoading,
  KnownFault,
  MixedSyclRuntimes,
  NotDownloaded,
  SourceOnly,
  NeedsSystemLibrary,
  NoCompiler,
  NoPythonHeaders,
  NoTriton,
  LacksTriton,
  PtxasLacksGpu,
  DtypeNotSupported,
  LacksBf16,
  LacksTf32,
  LacksInt8Mma,
  LacksFp8,
  LacksFp4,
  LacksFp64,
  LacksFlashAttention,
  MalformedPart,
  NotInPytorch,
  EmptyRange,
  ReadAsText,
  UnknownName,
  MayRenumber,
};

enum class Topic : uint8_t { GpuCode, Machine, Library, Package, Compile, Feature, Rule };

/// What decisions may ask about a code, so that none keeps a list of codes of its own.
enum class Trait : uint8_t {
  AboutDriver,      // a newer driver cures it
  AboutFeature,     // it tells what a package that works has lost, or does on first use
  AboutLoading,     // it is about files and libraries, and so holds on any GPU
  AlwaysShown,      // even as a note beside an error
  LacksCode,        // nothing in the file is for this device
  MayBePreloaded,   // as a note, it assumes that the program loads the library first
  OfEveryFile,      // it holds for all of a build's files alike, so one example is enough
  OfOneProcess,     // it comes of one process's settings, and not of the machine
  OtherBuildCures,  // another build of the same package may not have it
  Surprising,       // a note that is worth showing although the package works
  Unreadable,       // a part of the package could not be judged
  Withheld,         // the GPU is meant for somebody else
};

class Traits {
 public:
  constexpr Traits(std::initializer_list<Trait> traits) {
    for (const Trait trait : traits) bits_ |= bit(trait);
  }
  [[nodiscard]] constexpr bool has(Trait trait) const { return (bits_ & bit(trait)) != 0; }

 private:
  static constexpr uint32_t bit(Trait trait) { return 1U << static_cast<unsigned>(trait); }

  uint32_t bits_ = 0;
};

struct CodeInfo {
  Code code;
  std::string_view id;  // as JSON spells it
  Topic topic;
  Traits traits;
  std::string_view meaning;
  std::string_view causes;
  std::string_view cure;  // empty where nothing needs to be done
};

std::span<const CodeInfo> all_codes();
const CodeInfo& info_of(Code code);
inline std::string_view code_id(Code code) { return info_of(code).id; }
std::optional<Code> code_from_id(std::string_view id);

/// A heading for the codes of that topic.
std::string_view topic_title(Topic topic);

}  // namespace willrun
