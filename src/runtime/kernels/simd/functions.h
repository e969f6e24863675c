#pragma once

#include <bit>
#include <numbers>

#include "runtime/kernels/simd/vector.h"

namespace willrun::runtime::WILLRUN_SET {

/// The coefficients start with the highest power's.
template <typename... Rest>
WILLRUN_INLINE Vector polynomial(Vector x, float highest, Rest... rest) {
  Vector sum(highest);
  ((sum = xsimd::fma(sum, x, Vector(rest))), ...);
  return sum;
}

using Integers = int32_t __attribute__((vector_size(sizeof(Vector))));

/// e to the x is the result times 2 to the `exponent`.
WILLRUN_INLINE Vector reduced_exponential(Vector x, Integers& exponent) {
  const Vector rounder(12582912.F);  // adding it leaves the nearest integer in the low bits
  const Vector shifted = xsimd::fma(x, Vector(std::numbers::log2e_v<float>), rounder);
  const Vector n = shifted - rounder;
  exponent = std::bit_cast<Integers>(shifted) - std::bit_cast<Integers>(rounder);
  // ln 2 in two parts, of which the first is short enough to multiply exactly.
  const Vector r = xsimd::fma(n, Vector(2.12194440e-4F), xsimd::fma(n, Vector(-355.F / 512), x));
  return polynomial(r, 1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, .5F, 1.F, 1.F);
}

WILLRUN_INLINE Vector two_to(Integers exponent) {
  return std::bit_cast<Vector>((exponent + 127) << 23);
}

/// xsimd's own gives 0 and infinity too soon, where the true results are denormal or still finite.
WILLRUN_INLINE Vector exponential(Vector x) {
  // Masked scores are common, and working them down to 0 through the denormals is slow.
  const auto vanishes = x < Vector(-104.F);
  x = xsimd::select(vanishes, Vector(0.F), xsimd::select(x > Vector(89.F), Vector(89.F), x));
  Integers exponent{};
  const Vector power = reduced_exponential(x, exponent);
  // 2 to the exponent may itself be no float, so it comes as two factors.
  const Vector result = power * two_to(exponent >> 1) * two_to(exponent - (exponent >> 1));
  return xsimd::select(vanishes, Vector(0.F), result);
}

WILLRUN_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector size = xsimd::abs(x);
  const Vector near_zero =
      size * polynomial(x * x, 62.F / 2835, -17.F / 315, 2.F / 15, -1.F / 3, 1.F);
  const Vector power = exponential(Vector(-2.F) * size);
  const Vector elsewhere = (Vector(1.F) - power) / (Vector(1.F) + power);
  return xsimd::copysign(xsimd::select(size < Vector(.3F), near_zero, elsewhere), x);
}

/// Abramowitz and Stegun's formula 7.1.26, which ATen uses too. Its absolute error is small, which
/// is enough for gelu, but its relative error near 0 is not.
WILLRUN_INLINE Vector rough_erf(Vector x) {
  const Vector t = Vector(1.F) / xsimd::fma(Vector(0.3275911F), xsimd::abs(x), Vector(1.F));
  const Vector sum =
      polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -.284496736F, .254829592F);
  // Past this it is 1 anyway, and the exponential would be denormal.
  const Vector square = xsimd::min(x * x, Vector(30.F));
  Integers exponent{};
  const Vector power = reduced_exponential(-square, exponent);
  return xsimd::copysign(Vector(1.F) - (sum * t * two_to(exponent) * power), x);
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

// NOLINTBEGIN(readability-avoid-return-with-void-value): a table reads best with a line a case.
inline void apply(Function function, const Blocks& blocks) {
  using V = Vector;
  switch (function) {
    case Function::Identity: return apply<1>(blocks, [](V x) { return x; });
    case Function::Negate: return apply<1>(blocks, [](V x) { return x ^ V(-0.F); });
    case Function::Abs: return apply<1>(blocks, [](V x) { return xsimd::abs(x); });
    case Function::Sqrt: return apply<1>(blocks, [](V x) { return xsimd::sqrt(x); });
    case Function::Exp: return apply<1>(blocks, [](V x) { return exponential(x); });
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
      return apply<1>(blocks, [](V x) { return V(1.F) / (V(1.F) + exponential(-x)); });
    case Function::Silu:
      return apply<1>(blocks, [](V x) { return x / (V(1.F) + exponential(-x)); });
    case Function::Gelu:
      return apply<1>(blocks,
                      [](V x) { return x * V(.5F) * (V(1.F) + rough_erf(x * V(.70710678F))); });
    case Function::GeluTanh:  // (1 + tanh u) / 2 is the sigmoid of 2u
      return apply<1>(blocks, [](V x) {
        const V twice = V(-1.5957691F) * xsimd::fma(V(.044715F) * x, x * x, x);
        return x / (V(1.F) + exponential(twice));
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
