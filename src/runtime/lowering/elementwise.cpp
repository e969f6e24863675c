// Lowers elementwise operators to chains of simple functions, which fusion then compiles.

#include <array>

#include "base/collections.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

using enum Function;

Term number(double value) { return {std::nullopt, static_cast<float>(value)}; }

/// Sigmoid and SiLU are no slower here than in ATen at any size.
bool is_transcendental(Function function) {
  return contains(std::array{Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Erf, Gelu}, function);
}

/// Writes an operator as a formula. Each function applied is a step, which fusion joins again.
class Formula {
 public:
  explicit Formula(LoweringContext& context)
      : context_(context), sizes_(context.value(context.result()).sizes) {
    context.require_faster(Family::Elementwise, context.value(context.result()).count());
  }

  [[nodiscard]] const LoweringContext& context() const { return context_; }

  /// An argument. Integers are promoted to float32, as the result's dtype shows.
  Term operator[](size_t argument) const {
    if (!context_.is<Tensor>(argument)) return number(context_.number(argument));
    constexpr std::array kReadable = {"float32", "bool", "int64", "int32"};
    require(contains(kReadable, context_.buffer(context_.tensor(argument)).dtype));
    return {context_.tensor(argument)};
  }

  template <typename... Terms>
  Term operator()(Function function, const Terms&... inputs) {
    const size_t temporary = context_.add_temporary(sizes_);
    assign(temporary, function, {inputs...});
    return {temporary};
  }

  template <typename... Terms>
  void give(Function function, const Terms&... inputs) {
    assign(context_.float_result(), function, {inputs...});
  }

  Term times(const Term& term, size_t factor) {
    return context_.number(factor) == 1 ? term : (*this)(Multiply, term, (*this)[factor]);
  }

 private:
  void assign(size_t result, Function function, std::vector<Term> inputs) {
    if (is_transcendental(function))
      context_.require_faster(Family::Transcendental, context_.value(result).count());
    context_.assign(result, function, std::move(inputs));
  }

  LoweringContext& context_;
  Dims sizes_;
};

void power(Formula& f) {
  require(f.context().full_name().ends_with(".Tensor_Scalar"));
  const double exponent = f.context().number(1);
  if (exponent == 2) {
    f.give(Multiply, f[0], f[0]);
  } else if (exponent == 3) {
    f.give(Multiply, f(Multiply, f[0], f[0]), f[0]);
  } else if (exponent == 0.5) {
    f.give(Sqrt, f[0]);
  } else {
    require(exponent == -0.5 || exponent == -1);
    f.give(Divide, number(1), exponent == -1 ? f[0] : f(Sqrt, f[0]));
  }
}

void clamp(Formula& f) {
  if (!f.context().has(2)) {
    f.give(Max, f[0], f[1]);
  } else {
    f.give(Min, f.context().has(1) ? f(Max, f[0], f[1]) : f[0], f[2]);
  }
}

Term ramp(Formula& f) { return f(Min, f(Max, f(Add, f[0], number(3)), number(0)), number(6)); }

void softplus(Formula& f) {
  const Term scaled = f.times(f[0], 1);
  f.give(Where, f(Less, f[2], scaled), f[0], f(Divide, f(Log1p, f(Exp, scaled)), f[1]));
}

void elu(Formula& f) {
  const Term negative = f.times(f.times(f(Expm1, f.times(f[0], 3)), 1), 2);
  f.give(Where, f(Less, f[0], number(0)), negative, f.times(f[0], 2));
}

template <Function Which>
void unary(Formula& f) {
  f.give(Which, f[0]);
}

template <Function Which>
void binary(Formula& f) {
  require(!f.context().has(2));  // a rounding mode
  f.give(Which, f[0], f[1]);
}

using Rule = std::pair<std::string_view, void (*)(Formula&)>;
constexpr auto kRules = std::to_array<Rule>({
    {"neg", unary<Negate>},
    {"abs", unary<Abs>},
    {"sqrt", unary<Sqrt>},
    {"exp", unary<Exp>},
    {"expm1", unary<Expm1>},
    {"log", unary<Log>},
    {"log1p", unary<Log1p>},
    {"sin", unary<Sin>},
    {"cos", unary<Cos>},
    {"tanh", unary<Tanh>},
    {"erf", unary<Erf>},
    {"relu", unary<Relu>},
    {"sigmoid", unary<Sigmoid>},
    {"silu", unary<Silu>},
    {"clone", unary<Identity>},
    {"_to_copy", unary<Identity>},
    {"mul", binary<Multiply>},
    {"div", binary<Divide>},
    {"maximum", binary<Max>},
    {"minimum", binary<Min>},
    {"clamp_min", binary<Max>},
    {"clamp_max", binary<Min>},
    {"clamp", clamp},
    {"hardtanh", clamp},
    {"pow", power},
    {"softplus", softplus},
    {"elu", elu},
    {"copy", [](Formula& f) { f.give(Identity, f[1]); }},
    {"fill", [](Formula& f) { f.give(Identity, f[1]); }},
    {"full_like", [](Formula& f) { f.give(Identity, f[1]); }},
    {"zero", [](Formula& f) { f.give(Identity, number(0)); }},
    {"zeros_like", [](Formula& f) { f.give(Identity, number(0)); }},
    {"new_zeros", [](Formula& f) { f.give(Identity, number(0)); }},
    {"ones_like", [](Formula& f) { f.give(Identity, number(1)); }},
    {"new_ones", [](Formula& f) { f.give(Identity, number(1)); }},
    {"add", [](Formula& f) { f.give(Add, f[0], f.times(f[1], 2)); }},
    {"sub", [](Formula& f) { f.give(Subtract, f[0], f.times(f[1], 2)); }},
    {"rsub", [](Formula& f) { f.give(Subtract, f[1], f.times(f[0], 2)); }},
    {"addcmul", [](Formula& f) { f.give(Add, f[0], f(Multiply, f.times(f[1], 3), f[2])); }},
    {"reciprocal", [](Formula& f) { f.give(Divide, number(1), f[0]); }},
    {"rsqrt", [](Formula& f) { f.give(Divide, number(1), f(Sqrt, f[0])); }},
    {"where", [](Formula& f) { f.give(Where, f[0], f[1], f[2]); }},
    {"masked_fill", [](Formula& f) { f.give(Where, f[1], f[2], f[0]); }},
    {"hardsigmoid", [](Formula& f) { f.give(Divide, ramp(f), number(6)); }},
    {"hardswish", [](Formula& f) { f.give(Hardswish, f[0]); }},
    {"mish", [](Formula& f) { f.give(Multiply, f[0], f(Tanh, f(Log1p, f(Exp, f[0])))); }},
    {"leaky_relu",
     [](Formula& f) { f.give(Where, f(Less, number(0), f[0]), f[0], f(Multiply, f[0], f[1])); }},
    {"gelu",
     [](Formula& f) { f.give(f.context().get<std::string>(1) == "tanh" ? GeluTanh : Gelu, f[0]); }},
});

struct Comparison {
  std::string_view name;
  Function function;
  size_t first;  // which argument is on its left
};
constexpr auto kComparisons = std::to_array<Comparison>({{"lt", Less, 0},
                                                         {"le", LessOrEqual, 0},
                                                         {"gt", Less, 1},
                                                         {"ge", LessOrEqual, 1},
                                                         {"eq", Equal, 0},
                                                         {"ne", NotEqual, 0}});

void compare(LoweringContext& context, const Comparison& comparison) {
  const Formula f(context);
  const std::array<Term, 2> sides = {Term{context.floats(0)},
                                     context.is<Tensor>(1) ? Term{context.floats(1)} : f[1]};
  context.assign(context.result(), comparison.function,
                 {sides.at(comparison.first), sides.at(1 - comparison.first)});
}

/// In evaluation mode it is x * scale + shift, with a scale and a shift for each channel.
void batch_norm(LoweringContext& context) {
  const size_t in = context.floats(0);
  require(context.number(5) == 0);
  context.require_faster(Family::Elementwise, context.value(in).count());
  const Dims channels = {context.value(in).sizes.at(1)};
  const auto each_channel = [&](Function function, std::vector<Term> inputs) {
    const size_t temporary = context.add_temporary(channels);
    context.assign(temporary, function, std::move(inputs));
    return Term{temporary};
  };
  const auto given = [&](size_t argument, double otherwise) {
    if (!context.has(argument)) return number(otherwise);
    require(context.value(context.floats(argument)).sizes == channels);
    return Term{context.floats(argument)};
  };
  const Term deviation =
      each_channel(Sqrt, {each_channel(Add, {given(4, 1), number(context.number(7))})});
  const Term scale = each_channel(Divide, {given(1, 1), deviation});
  const Term shift =
      each_channel(Subtract, {given(2, 0), each_channel(Multiply, {given(3, 0), scale})});
  const auto spread = [&](const Term& term) {
    Value value = context.value(term.value.value_or(0));
    value.sizes.resize(context.value(in).rank() - 1, 1);
    value.strides.resize(value.rank(), 1);
    return Term{context.add_value(std::move(value))};
  };
  context.assign(context.float_result(), MultiplyAdd, {Term{in}, spread(scale), spread(shift)});
}

}  // namespace

bool is_elementwise(std::string_view full_name) {
  const std::string_view name = full_name.substr(0, full_name.find('.'));
  return find_first(kRules, [&](const Rule& each) { return each.first == name; }) != nullptr;
}

void lower_elementwise(LoweringContext& context) {
  const std::string_view name = context.name();
  if (const Rule* rule = find_first(kRules, [&](const Rule& each) { return each.first == name; })) {
    Formula formula(context);  // NOLINT(misc-const-correctness): the rule takes it by reference
    rule->second(formula);
  } else if (const Comparison* comparison = find_first(
                 kComparisons, [&](const Comparison& each) { return each.name == name; })) {
    compare(context, *comparison);
  } else if (name == "batch_norm") {
    batch_norm(context);
  }
}

}  // namespace willrun::runtime
