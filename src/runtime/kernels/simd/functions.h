#pragma once

#include <bit>
#include <numbers>

#include "runtime/kernels/simd/vector.h"

namespace willrun::runtime::WILLRUN_SET {

/// A long formula is one chain of dependent instructions, and the CPU does not look far enough
/// ahead to overlap it with the next vector's. So such a formula takes this many vectors, stage by
/// stage.
inline constexpr int64_t kInterleaved = 4;

/// The coefficients start with the highest power's.
template <int64_t Count, typename... Rest>
WILLRUN_INLINE Vectors<Count> polynomial(Vectors<Count> x, float highest, Rest... rest) {
  Vectors<Count> sums;
  WILLRUN_UNROLLED for (int64_t i = 0; i < Count; ++i) sums[i] = Vector(highest);
  const auto add = [&](float coefficient) __attribute__((always_inline)) {
    WILLRUN_UNROLLED for (int64_t i = 0; i < Count; ++i) {
      sums[i] = xsimd::fma(sums[i], x[i], Vector(coefficient));
    }
  };
  (add(rest), ...);
  return sums;
}

template <typename... Rest>
WILLRUN_INLINE Vector polynomial(Vector x, float highest, Rest... rest) {
  return polynomial(Vectors<1>{x}, highest, rest...)[0];
}

using Bits = uint32_t __attribute__((vector_size(sizeof(Vector))));

/// Adding it to a float leaves the nearest integer in the low bits.
inline constexpr float kRounder = 12582912.F;

WILLRUN_INLINE Vector two_to(Integers exponent) {
  return std::bit_cast<Vector>((exponent + 127) << 23);
}

/// xsimd's own gives 0 and infinity too soon, where the true results are denormal or still finite.
template <int64_t Count>
WILLRUN_INLINE Vectors<Count> exponential(Vectors<Count> given) {
  using V = Vector;
  // Masked scores are common, and working them down to 0 through the denormals is slow.
  const auto unless_vanishing = [](V x, V value) { return zero_where_less(x, V(-104.F), value); };
  const auto bounded =
      each_of([&](V x) { return unless_vanishing(x, at_most(x, V(89.F))); }, given);
  const auto rounded = each_of(
      [](V x) { return xsimd::fma(x, V(std::numbers::log2e_v<float>), V(kRounder)); }, bounded);
  const auto reduce = [](V x, V shifted) {
    const V n = shifted - V(kRounder);
    // ln 2 in two parts, of which the first is short enough to multiply exactly.
    return xsimd::fma(n, V(2.12194440e-4F), xsimd::fma(n, V(-355.F / 512), x));
  };
  const auto powers = polynomial(each_of(reduce, bounded, rounded), 1.F / 5040, 1.F / 720,
                                 1.F / 120, 1.F / 24, 1.F / 6, .5F, 1.F, 1.F);
  const auto scale = [&](V x, V shifted, V power) {
    const Integers exponent = std::bit_cast<Integers>(shifted) - std::bit_cast<int32_t>(kRounder);
    // 2 to the exponent may itself be no float, so it comes as two factors.
    return unless_vanishing(x, power * two_to(exponent >> 1) * two_to(exponent - (exponent >> 1)));
  };
  return each_of(scale, given, rounded, powers);
}

WILLRUN_INLINE Vector exponential(Vector x) { return exponential(Vectors<1>{x})[0]; }

WILLRUN_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector size = xsimd::abs(x);
  const Vector near_zero =
      size * polynomial(x * x, 62.F / 2835, -17.F / 315, 2.F / 15, -1.F / 3, 1.F);
  const Vector power = exponential(Vector(-2.F) * size);
  const Vector elsewhere = (Vector(1.F) - power) / (Vector(1.F) + power);
  return xsimd::copysign(xsimd::select(size < Vector(.3F), near_zero, elsewhere), x);
}

/// 2 to the x, within a relative 2e-7 for x from -125 to 127. Outside that the result means
/// nothing.
template <int64_t Count>
WILLRUN_INLINE Vectors<Count> power_of_two(Vectors<Count> given) {
  using V = Vector;
  static constexpr float kBiased = kRounder + 127;
  const auto rounded = each_of([](V x) { return x + V(kBiased); }, given);
  // NOLINTBEGIN(modernize-use-std-numbers): these are a minimax fit from -1/2 to 1/2.
  const auto powers =
      polynomial(each_of([](V x, V shifted) { return x - (shifted - V(kBiased)); }, given, rounded),
                 1.32647308e-3F, 9.67151392e-3F, 5.55073358e-2F, .240222424F, .693147004F, 1.F);
  // NOLINTEND(modernize-use-std-numbers)
  const auto scale = [](V power, V shifted) {
    return power * std::bit_cast<V>(std::bit_cast<Bits>(shifted) << 23);
  };
  return each_of(scale, powers, rounded);
}

/// x times the normal distribution's CDF, within 4e-7. Its tail has the form of Abramowitz and
/// Stegun's formula 7.1.28, a polynomial to the power of -16, with one more term and a minimax fit
/// of the result.
template <int64_t Count>
WILLRUN_INLINE Vectors<Count> gelu(Vectors<Count> given) {
  auto powers = polynomial(each_of([](Vector x) { return xsimd::abs(x); }, given), 6.67001018e-7F,
                           -5.08048231e-7F, 6.84823972e-5F, 7.2184198e-6F, 3.30105051e-3F,
                           2.1133177e-2F, 4.98681776e-2F, 1.F);
  WILLRUN_UNROLLED for (int i = 0; i < 4; ++i) powers = each_of(kSquare, powers);
  const auto finish = [](Vector x, Vector power) {
    const Lanes tail = Vector(.5F) / power;
    return x * Vector(std::bit_cast<Integers>(x) < 0 ? tail : 1 - tail);
  };
  return each_of(finish, given, powers);
}

/// `height(x)` times the sigmoid of `argument(x)`.
template <int64_t Count, typename Height, typename Argument>
WILLRUN_INLINE Vectors<Count> logistic(Vectors<Count> given, const Height& height,
                                       const Argument& argument) {
  const auto powers = exponential(each_of([&](Vector x) { return -argument(x); }, given));
  return each_of([&](Vector x, Vector power) { return height(x) / (Vector(1.F) + power); }, given,
                 powers);
}

template <typename Truth>
WILLRUN_INLINE Vector as_number(Truth truth) {
  return xsimd::select(truth, Vector(1.F), Vector(0.F));
}

/// Rows of numbers. Where `step` is 0, each row is one vector that is broadcast along it.
struct Block {
  float* data;
  int64_t pitch;
  int64_t step;
};

struct Blocks {
  Block out, a, b, c;
  int64_t rows, columns;
};

/// Applies a formula to each element. Only the first `Arity` inputs are loaded.
template <int Arity, typename Formula>
[[gnu::noinline, gnu::flatten]] void apply(const Blocks& given, const Formula& formula) {
  const Blocks blocks = given;
  for (int64_t row = 0; row < blocks.rows; ++row) {
    for_each_vector(blocks.columns, [&](int64_t i, auto part) __attribute__((always_inline)) {
      const auto get = [&](const Block& block) __attribute__((always_inline)) {
        return part.get(block.data + (row * block.pitch) + (i * block.step));
      };
      float* to = blocks.out.data + (row * blocks.out.pitch) + i;
      if constexpr (Arity == 1) part.put(to, formula(get(blocks.a)));
      if constexpr (Arity == 2) part.put(to, formula(get(blocks.a), get(blocks.b)));
      if constexpr (Arity == 3) part.put(to, formula(get(blocks.a), get(blocks.b), get(blocks.c)));
    });
  }
}

/// As `apply<1>`, for a formula that takes a group of vectors.
template <typename Formula>
[[gnu::noinline, gnu::flatten]] void apply_interleaved(const Blocks& given,
                                                       const Formula& formula) {
  const Blocks blocks = given;
  for (int64_t row = 0; row < blocks.rows; ++row) {
    const float* from = blocks.a.data + (row * blocks.a.pitch);
    float* to = blocks.out.data + (row * blocks.out.pitch);
    int64_t done = 0;
    for (; done + (kInterleaved * kLanes) <= blocks.columns; done += kInterleaved * kLanes) {
      Vectors<kInterleaved> group;
      WILLRUN_UNROLLED for (int64_t v = 0; v < kInterleaved; ++v) {
        group[v] = load(from + ((done + (v * kLanes)) * blocks.a.step));
      }
      group = formula(group);
      WILLRUN_UNROLLED for (int64_t v = 0; v < kInterleaved; ++v) {
        store(to + done + (v * kLanes), group[v]);
      }
    }
    for_each_vector(
        blocks.columns - done, [&](int64_t i, auto part) __attribute__((always_inline)) {
          part.put(to + done + i,
                   formula(Vectors<1>{part.get(from + ((done + i) * blocks.a.step))})[0]);
        });
  }
}

// NOLINTBEGIN(readability-avoid-return-with-void-value): a table reads best with a line a case.
inline void apply(Function function, const Blocks& blocks) {
  using V = Vector;
  switch (function) {
    case Function::Identity: return apply<1>(blocks, [](V x) { return x; });
    case Function::Negate: return apply<1>(blocks, [](V x) { return x ^ V(-0.F); });
    case Function::Abs: return apply<1>(blocks, [](V x) { return xsimd::abs(x); });
    case Function::Sqrt: return apply<1>(blocks, [](V x) { return xsimd::sqrt(x); });
    case Function::Exp: return apply_interleaved(blocks, [](auto x) { return exponential(x); });
    case Function::Log: return apply<1>(blocks, [](V x) { return xsimd::log(x); });
    case Function::Expm1:
      return apply<1>(blocks, [](V x) {
        return xsimd::copysign(xsimd::select(x > V(80.F), exponential(x), xsimd::expm1(x)), x);
      });
    case Function::Log1p:
      return apply<1>(blocks, [](V x) { return xsimd::select(x == V(0.F), x, xsimd::log1p(x)); });
    case Function::Sin: return apply<1>(blocks, [](V x) { return xsimd::sin(x); });
    case Function::Cos: return apply<1>(blocks, [](V x) { return xsimd::cos(x); });
    case Function::Tanh: return apply<1>(blocks, [](V x) { return hyperbolic_tangent(x); });
    case Function::Erf: return apply<1>(blocks, [](V x) { return xsimd::erf(x); });
    case Function::Relu:
      return apply<1>(blocks, [](V x) { return xsimd::select(x < V(0.F), V(0.F), x); });
    case Function::Sigmoid:
      return apply_interleaved(
          blocks, [](auto x) { return logistic(x, [](V) { return V(1.F); }, kIdentity); });
    case Function::Silu:
      return apply_interleaved(blocks, [](auto x) { return logistic(x, kIdentity, kIdentity); });
    case Function::Gelu: return apply_interleaved(blocks, [](auto x) { return gelu(x); });
    case Function::GeluTanh:  // (1 + tanh u) / 2 is the sigmoid of 2u
      return apply_interleaved(blocks, [](auto group) {
        return logistic(group, kIdentity,
                        [](V x) { return V(1.5957691F) * xsimd::fma(V(.044715F) * x, x * x, x); });
      });
    case Function::Hardswish:  // the product carries a NaN, whatever min and max make of it
      return apply<1>(blocks, [](V x) {
        return x * xsimd::min(xsimd::max(x + V(3.F), V(0.F)), V(6.F)) / V(6.F);
      });
    case Function::Add: return apply<2>(blocks, kAdd);
    case Function::Subtract: return apply<2>(blocks, [](V a, V b) { return a - b; });
    case Function::Multiply: return apply<2>(blocks, [](V a, V b) { return a * b; });
    case Function::Divide: return apply<2>(blocks, [](V a, V b) { return a / b; });
    case Function::Max: return apply<2>(blocks, kMax);
    case Function::Min: return apply<2>(blocks, kMin);
    case Function::Less: return apply<2>(blocks, [](V a, V b) { return as_number(a < b); });
    case Function::LessOrEqual: return apply<2>(blocks, [](V a, V b) { return as_number(a <= b); });
    case Function::Equal: return apply<2>(blocks, [](V a, V b) { return as_number(a == b); });
    case Function::NotEqual: return apply<2>(blocks, [](V a, V b) { return as_number(!(a == b)); });
    case Function::MultiplyAdd:
      return apply<3>(blocks, [](V a, V b, V c) { return xsimd::fma(a, b, c); });
    case Function::Where:
      return apply<3>(blocks, [](V test, V a, V b) { return xsimd::select(test == V(0.F), b, a); });
  }
}
// NOLINTEND(readability-avoid-return-with-void-value)

}  // namespace willrun::runtime::WILLRUN_SET
