#pragma once

// The files of this folder are compiled once for each instruction set. The linker must never take a
// function from a wider set for a narrower one, so all of them go into a namespace of that set's
// own, and so does xsimd.

#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#define xsimd WILLRUN_XSIMD  // NOLINT(readability-identifier-naming)
#include <xsimd/xsimd.hpp>

#include "runtime/kernels/kernels.h"

#define WILLRUN_INLINE [[gnu::always_inline]] inline

#ifdef __aarch64__
// xsimd only estimates these two, as 32-bit Arm must, and so makes NaN of 1 / 0 and of sqrt(inf).
// They are replaced here so that its own functions, such as log, get the exact ones too.
namespace xsimd::kernel {
using Floats = batch<float, neon64>;
template <>
inline Floats div(const Floats& lhs, const Floats& rhs, requires_arch<neon> /*set*/) noexcept {
  return vdivq_f32(lhs, rhs);
}
template <>
inline Floats sqrt(const Floats& arg, requires_arch<neon> /*set*/) noexcept {
  return vsqrtq_f32(arg);
}
}  // namespace xsimd::kernel
#endif

namespace willrun::runtime::WILLRUN_SET {

#ifdef __aarch64__
using Vector = xsimd::batch<float, xsimd::neon64>;
#else
using Vector = xsimd::batch<float>;
#endif
#if defined(__aarch64__) || defined(__AVX512F__)
inline constexpr int64_t kRegisters = 32;
#else
inline constexpr int64_t kRegisters = 16;
#endif
inline constexpr int64_t kLanes = Vector::size;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// An array that stays in registers, provided that every loop over it is unrolled.
template <int64_t Count>
struct Vectors {
  std::array<Vector, static_cast<size_t>(Count)> all;
  WILLRUN_INLINE Vector& operator[](int64_t i) { return all[static_cast<size_t>(i)]; }
};

#define WILLRUN_UNROLLED _Pragma("GCC unroll 16")

/// Applies a function to the first vector of each group, then to the second, and so on.
template <int64_t Count, typename Formula, typename... Others>
WILLRUN_INLINE Vectors<Count> each_of(const Formula& formula, Vectors<Count> first,
                                      Others... others) {
  WILLRUN_UNROLLED for (int64_t i = 0; i < Count; ++i) first[i] = formula(first[i], others[i]...);
  return first;
}

/// Not std::min, which lies outside this namespace and so would be shared between the sets.
WILLRUN_INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
WILLRUN_INLINE Vector load(const float* from) { return Vector::load_unaligned(from); }
WILLRUN_INLINE void store(float* to, Vector value) { value.store_unaligned(to); }

/// Which lanes come before `count`.
WILLRUN_INLINE auto first_lanes(int64_t count) {
  alignas(64) static constexpr std::array<float, kMostLanes> kIndices = {
      0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kIndices.data()) < Vector(static_cast<float>(count));
}

#if defined(__AVX512F__)
WILLRUN_INLINE __mmask16 mask_of(int64_t count) {
  return count <= 0 ? 0 : static_cast<__mmask16>((1U << (count < kLanes ? count : kLanes)) - 1);
}
#endif

// These two touch no memory past `count` floats, which is from 0 to kLanes. Missing lanes are
// zeros. xsimd has masked moves only in its newest releases.
// NOLINTBEGIN(portability-simd-intrinsics)
WILLRUN_INLINE Vector load_part(const float* from, int64_t count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(mask_of(count), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, _mm256_castps_si256(first_lanes(count)));
#elif defined(__aarch64__)
  const float32x2_t zeros = vdup_n_f32(0);
  if (count >= kLanes) return load(from);
  if (count < 2) return vcombine_f32(count == 1 ? vld1_lane_f32(from, zeros, 0) : zeros, zeros);
  return vcombine_f32(vld1_f32(from), count == 3 ? vld1_lane_f32(from + 2, zeros, 0) : zeros);
#else
  std::array<float, kLanes> lanes{};
  WILLRUN_UNROLLED for (size_t i = 0; i < kLanes; ++i) {
    if (std::cmp_less(i, count)) lanes[i] = from[i];
  }
  return load(lanes.data());
#endif
}

WILLRUN_INLINE void store_part(float* to, Vector value, int64_t count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, mask_of(count), value);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, _mm256_castps_si256(first_lanes(count)), value);
#elif defined(__aarch64__)
  if (count == 1) vst1q_lane_f32(to, value, 0);
  if (count >= 2) vst1_f32(to, vget_low_f32(value));
  if (count == 3) vst1q_lane_f32(to + 2, value, 2);
  if (count >= kLanes) vst1_f32(to + 2, vget_high_f32(value));
#else
  std::array<float, kLanes> lanes{};
  store(lanes.data(), value);
  WILLRUN_UNROLLED for (size_t i = 0; i < kLanes; ++i) {
    if (std::cmp_less(i, count)) to[i] = lanes[i];
  }
#endif
}
// NOLINTEND(portability-simd-intrinsics)

/// One iteration of a loop covers either a whole vector, or the part of one that ends a row.
struct Whole {
  WILLRUN_INLINE static Vector get(const float* from) { return load(from); }
  WILLRUN_INLINE static void put(float* to, Vector value) { store(to, value); }
  WILLRUN_INLINE static Vector filled(Vector value, Vector /*filler*/) { return value; }
};
struct Part {
  int64_t count;
  WILLRUN_INLINE Vector get(const float* from) const { return load_part(from, count); }
  WILLRUN_INLINE void put(float* to, Vector value) const { store_part(to, value, count); }
  WILLRUN_INLINE Vector filled(Vector value, Vector filler) const {
    return xsimd::select(first_lanes(count), value, filler);
  }
};

/// Calls `body(index, Whole or Part)` for each vector of a row.
template <typename Body>
WILLRUN_INLINE void for_each_vector(int64_t length, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, Whole{});
  if (i < length) body(i, Part{length - i});
}

WILLRUN_INLINE Vector load_up_to(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_part(from, count);
}

WILLRUN_INLINE void store_up_to(float* to, Vector value, int64_t count) {
  if (count >= kLanes) {
    store(to, value);
  } else {
    store_part(to, value, count);
  }
}

// As in PyTorch, these two propagate NaN. Of two zeros they return the first.
WILLRUN_INLINE Vector maximum(Vector a, Vector b) {
  return xsimd::select((a < b) | xsimd::isnan(b), b, a);
}
WILLRUN_INLINE Vector minimum(Vector a, Vector b) {
  return xsimd::select((b < a) | xsimd::isnan(b), b, a);
}

using Lanes = float __attribute__((vector_size(sizeof(Vector))));
using Integers = int32_t __attribute__((vector_size(sizeof(Vector))));
using LaneIndices = std::make_index_sequence<kLanes>;

/// Splits both vectors into pairs of blocks of `Span` lanes. From each pair it takes the first
/// block of `a` and then of `b`, or with `Second` their second blocks.
template <size_t Span, bool Second, size_t... Lane>
WILLRUN_INLINE Vector interleave(Vector a, Vector b, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes from_a = a;
  const Lanes from_b = b;
  const Lanes mixed = __builtin_shufflevector(
      from_a, from_b,
      (((Lane & Span) != 0 ? Lane - Span + kLanes : Lane) + (Second ? Span : 0))...);
  return mixed;
}

template <size_t By, size_t... Lane>
WILLRUN_INLINE Vector rotate(Vector value, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes lanes = value;
  const Lanes moved = __builtin_shufflevector(lanes, lanes, ((Lane + By) % kLanes)...);
  return moved;
}

/// Forces a value into a register. The compiler would otherwise load it again for each use.
WILLRUN_INLINE Vector in_register(Vector value) {
  Lanes lanes = value;  // NOLINT(misc-const-correctness): the assembly may write it
#ifdef __x86_64__
  asm("" : "+v"(lanes));  // NOLINT(hicpp-no-assembler)
#endif
  return lanes;
}

// These two keep a NaN in `value` and ignore one in the bound. They are one instruction each on
// x86, unless GCC sees that the bound is a constant.
WILLRUN_INLINE Vector at_least(Vector value, Vector least) {
  const Lanes x = value;
  const Lanes bound = in_register(least);
  return x < bound ? bound : x;
}
WILLRUN_INLINE Vector at_most(Vector value, Vector most) {
  const Lanes x = value;
  const Lanes bound = in_register(most);
  return bound < x ? bound : x;
}

/// `value`, or 0 where `a` is less than `b`. It takes fewer instructions than xsimd's select.
WILLRUN_INLINE Vector zero_where_less(Vector a, Vector b, Vector value) {
  const Lanes left = a;
  const Lanes right = b;
  const Lanes kept = value;
  return left < right ? Lanes{} : kept;
}

/// Reads one byte for each lane. GCC's own conversion takes them one at a time.
WILLRUN_INLINE Integers load_bytes(const std::byte* from) {
  // NOLINTBEGIN(portability-simd-intrinsics)
#if defined(__AVX512F__)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return std::bit_cast<Integers>(_mm512_maskz_cvtepu8_epi32(mask_of(kLanes), bytes));
#elif defined(__AVX2__)
  return std::bit_cast<Integers>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#else
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return (word >> Integers{0, 8, 16, 24}) & 0xFF;
#endif
  // NOLINTEND(portability-simd-intrinsics)
}

template <size_t Span = 1>
WILLRUN_INLINE void transpose(Vectors<kLanes>& square) {
  if constexpr (Span < kLanes) {
    WILLRUN_UNROLLED for (size_t i = 0; i < kLanes; ++i) {
      if ((i & Span) != 0) continue;
      const Vector a = square.all[i];
      const Vector b = square.all[i + Span];
      square.all[i] = interleave<Span, false>(a, b, LaneIndices{});
      square.all[i + Span] = interleave<Span, true>(a, b, LaneIndices{});
    }
    transpose<2 * Span>(square);
  }
}

/// Transposes a square, one vector wide, from memory to memory.
WILLRUN_INLINE void copy_transposed(const float* from, int64_t from_pitch, float* to,
                                    int64_t to_pitch) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // Loading half vectors does the shuffles that cross the halves, which are the slow ones.
  // NOLINTBEGIN(portability-simd-intrinsics)
  WILLRUN_UNROLLED for (int64_t half = 0; half < kLanes; half += 4) {
    Vectors<4> rows;
    WILLRUN_UNROLLED for (int64_t i = 0; i < 4; ++i) {
      const float* low = from + (i * from_pitch) + half;
      rows[i] = _mm256_loadu2_m128(low + (4 * from_pitch), low);
    }
    const Vectors<4> pairs{
        _mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[0], rows[1]),
        _mm256_unpacklo_ps(rows[2], rows[3]), _mm256_unpackhi_ps(rows[2], rows[3])};
    WILLRUN_UNROLLED for (size_t i = 0; i < 2; ++i) {
      float* row = to + ((half + (2 * static_cast<int64_t>(i))) * to_pitch);
      store(row, interleave<2, false>(pairs.all[i], pairs.all[i + 2], LaneIndices{}));
      store(row + to_pitch, interleave<2, true>(pairs.all[i], pairs.all[i + 2], LaneIndices{}));
    }
  }
  // NOLINTEND(portability-simd-intrinsics)
#else
  Vectors<kLanes> square;
  WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) square[i] = load(from + (i * from_pitch));
  transpose(square);
  WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) store(to + (i * to_pitch), square[i]);
#endif
}

/// Lane i of the result is the reduction of vector i. `Count` is a power of two, up to kLanes.
template <int64_t Count, size_t Span = 1, typename Combine>
WILLRUN_INLINE Vector reduce_lanes(Vectors<Count> each, const Combine& combine) {
  if constexpr (Span == kLanes) {
    return each[0];
  } else {
    constexpr int64_t kHalf = (Count + 1) / 2;
    Vectors<kHalf> pairs;
    WILLRUN_UNROLLED for (int64_t i = 0; i < kHalf; ++i) {
      const Vector a = each[2 * i];
      const Vector b = each[min((2 * i) + 1, Count - 1)];
      pairs[i] = combine(interleave<Span, false>(a, b, LaneIndices{}),
                         interleave<Span, true>(a, b, LaneIndices{}));
    }
    return reduce_lanes<kHalf, 2 * Span>(pairs, combine);
  }
}

inline constexpr auto kIdentity = [](Vector x) { return x; };
inline constexpr auto kSquare = [](Vector x) { return x * x; };
inline constexpr auto kAdd = [](Vector a, Vector b) { return a + b; };
inline constexpr auto kMax = [](Vector a, Vector b) { return maximum(a, b); };
inline constexpr auto kMin = [](Vector a, Vector b) { return minimum(a, b); };

/// Reduces the lanes of one vector, and gives the result in every lane.
template <typename Combine>
WILLRUN_INLINE Vector reduce_vector(Vector value, const Combine& combine) {
  return reduce_lanes(Vectors<1>{value}, combine);
}

WILLRUN_INLINE float first_of(Vector value) {
  const Lanes lanes = value;
  return lanes[0];
}

/// Shares a kernel's blocks between threads. Every thread walks over all of them in the same order,
/// and works on those that it is first to claim, `grain` at a time. So a thread that starts late or
/// is interrupted only does fewer, and the result does not depend on who did which.
class Claims {
 public:
  WILLRUN_INLINE explicit Claims(KernelArgs args, int64_t grain = 1)
      : claimed_(args.claimed), grain_(grain) {}

  /// Whether the next block is this thread's.
  WILLRUN_INLINE bool take() {
    if (claimed_ == nullptr) return true;
    if (next_ == end_) end_ = __atomic_add_fetch(claimed_, grain_, __ATOMIC_RELAXED);
    return next_++ >= end_ - grain_;
  }

 private:
  int64_t* claimed_;
  int64_t grain_;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

/// Enough elements to make the cost of claiming them negligible.
inline constexpr int64_t kGrain = 8192;

/// Calls `body` with the operands' offsets in each iteration of the loops.
template <typename Body>
WILLRUN_INLINE void for_each_iteration(const LoopNest& nest, const Body& body) {
  Offsets at{};
  std::array<int64_t, kMostAxes> counters{};
  for (;;) {
    body(at);
    size_t level = nest.size();
    for (; level > 0; --level) {
      const Axis& axis = nest[level - 1];
      if (++counters[level - 1] < axis.size) {
        for (size_t i = 0; i < kMostOperands; ++i) at[i] += axis.strides[i];
        break;
      }
      counters[level - 1] = 0;
      for (size_t i = 0; i < kMostOperands; ++i) at[i] -= (axis.size - 1) * axis.strides[i];
    }
    if (level == 0) return;
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
