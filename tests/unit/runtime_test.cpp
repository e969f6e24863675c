#include <algorithm>

#include "property.h"
#include "runtime/arena.h"
#include "runtime/executor.h"
#include "runtime/generic_graph.h"

namespace willrun::runtime {
namespace {

TEST(Arena, BuffersThatAreAliveTogetherShareNoByte) {
  expect_property([](const std::vector<std::tuple<uint8_t, uint8_t, uint16_t>>& drawn) {
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(drawn.size());
    for (const auto& [first, length, bytes] : drawn)
      lifetimes.push_back({first, size_t{first} + (length % 32U), int64_t{bytes} + 1});
    const Packing packing = pack_arena(lifetimes, 100);
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      const int64_t start = packing.offsets[i];
      RC_ASSERT(start >= 100 && start % kAlignment == 0);
      RC_ASSERT(start + lifetimes[i].bytes <= packing.bytes);
      for (size_t k = 0; k < i; ++k) {
        RC_ASSERT(lifetimes[i].last < lifetimes[k].first ||
                  lifetimes[k].last < lifetimes[i].first ||
                  start + lifetimes[i].bytes <= packing.offsets[k] ||
                  packing.offsets[k] + lifetimes[k].bytes <= start);
      }
    }
  });
}

/// `length` operators in a row on 1024 floats, from an input to an output.
Graph chain_of(const std::string& name, size_t length) {
  Graph graph{.outputs = {length}};
  for (size_t i = 0; i <= length; ++i) {
    graph.buffers.push_back({.origin = i == 0 ? Origin::Input : Origin::Intermediate, .whole = i});
    graph.values.push_back({i, 0, {1024}, {1}});
    if (i > 0) graph.nodes.push_back({name, {Tensor{i - 1}}, {i - 1}, {}, {i}, true, true});
  }
  return graph;
}

TEST(Plan, ALongChainOfCallsTakesTurnsInTwoBuffers) {
  const Plan plan = make_plan(chain_of("sin", 50), {});
  EXPECT_EQ(plan.steps.size(), 50U);
  EXPECT_EQ(plan.arena_bytes, 2 * 4096);
  EXPECT_EQ(plan.storage.back(), Storage::PerRun);
}

TEST(Plan, ElementwiseOperatorsBecomeOneKernel) {
  for (const KernelTable* kernels : usable_kernel_tables()) {
    const Plan plan = make_plan(chain_of("neg", 9), {kernels, 1});
    ASSERT_EQ(plan.steps.size(), 1U);
    EXPECT_EQ(std::ranges::count(plan.storage, Storage::Unused), 8);
    std::vector<float> in(1024, 3);
    std::vector<float> out(1024);
    std::vector<float> scratch(static_cast<size_t>(plan.arena_bytes) / sizeof(float));
    const std::array operands = {reinterpret_cast<std::byte*>(out.data()),
                                 reinterpret_cast<std::byte*>(in.data())};
    kernels->run(plan.steps.front().kernel.value_or(Kernel{}), {operands.data(), scratch.data()});
    EXPECT_EQ(out, std::vector<float>(1024, -3));
  }
}

TEST(Plan, AConvolutionTakesInTheBatchNormResidualAndActivationAfterIt) {
  Graph graph{.outputs = {6}};
  const Dims image = {1, 4, 6, 6};
  for (const Dims& sizes : {image, Dims{4, 4, 3, 3}, Dims{4}, image, image, image, image}) {
    const size_t i = graph.values.size();
    graph.buffers.push_back({.origin = i < 3 ? Origin::Input : Origin::Intermediate, .whole = i});
    graph.values.push_back({i, 0, sizes, contiguous_strides(sizes)});
  }
  const auto add = [&](const char* name, std::vector<Argument> given, std::vector<size_t> reads) {
    const size_t result = graph.nodes.size() + 3;
    graph.nodes.push_back({name, std::move(given), std::move(reads), {}, {result}, true, true});
  };
  const Tensor each{2};
  add("conv2d", {Tensor{0}, Tensor{1}, {}, Dims{1}, Dims{1}, Dims{1}, int64_t{1}}, {0, 1});
  add("batch_norm", {Tensor{3}, each, each, each, each, int64_t{0}, .1, 1e-5}, {3, 2});
  add("add.Tensor", {Tensor{4}, Tensor{0}, int64_t{1}}, {4, 0});
  add("relu", {Tensor{5}}, {5});
  const Plan plan = make_plan(graph, {usable_kernel_tables().back(), 1});
  ASSERT_EQ(plan.steps.size(), 2U);  // the first computes the scale and the shift
  EXPECT_EQ(plan.steps.back().nodes, (std::vector<size_t>{0, 1, 2, 3}));
}

TEST(Plan, OnlyTheRowsThatAreReadAreComputed) {
  Graph graph = chain_of("neg", 3);
  for (Value& value : graph.values) value = {value.buffer, 0, {4, 8, 32}, {256, 32, 1}};
  graph.values[3] = {3, 0, {4, 32}, {32, 1}};
  graph.values.push_back({2, 32, {4, 32}, {256, 1}});  // the second row of each matrix
  graph.nodes[2].arguments = {Tensor{4}};
  graph.nodes[2].reads = {4};
  const Plan plan = make_plan(graph, {usable_kernel_tables().back(), 1});
  ASSERT_EQ(plan.steps.size(), 1U);
  EXPECT_EQ(plan.steps.front().work, 3 * 4 * 32);
}

/// Serves a plan that has only kernels and one output.
struct PlainHost final : Host {
  std::vector<float> output;

  std::byte* allocate(size_t /*buffer*/) override {
    return reinterpret_cast<std::byte*>(output.data());
  }
  void release(size_t /*buffer*/) override {}
  bool call_node(size_t /*node*/) override { return false; }
  [[noreturn]] void reject_index(size_t /*node*/) override { throw std::out_of_range("index"); }
};

TEST(Plan, TheKeysOfPaddingAreNotComputed) {
  // Two texts of 32 tokens, whose keys are their input times a matrix.
  Graph graph;
  const size_t x = graph.add_buffer({.origin = Origin::Input}, {64, 64});
  const size_t weights = graph.add_buffer({.origin = Origin::Input}, {64, 64});
  const size_t mask = graph.add_buffer({Origin::Input, "bool", 1}, {2, 1, 1, 32});
  const size_t keys = graph.add_buffer({}, {64, 64});
  const size_t out = graph.add_buffer({}, {2, 1, 32, 64});
  const auto by_head = [&](size_t buffer) {
    graph.values.push_back(graph.values[out]);
    graph.values.back().buffer = buffer;
    return graph.values.size() - 1;
  };
  const size_t q = by_head(x);
  const size_t k = by_head(keys);
  graph.outputs = {out};
  graph.nodes = {{"mm", {Tensor{x}, Tensor{weights}}, {x, weights}, {}, {keys}, true, true},
                 {"scaled_dot_product_attention",
                  {Tensor{q}, Tensor{k}, Tensor{q}, Tensor{mask}, 0., int64_t{0}, {}, int64_t{0}},
                  {q, k, mask},
                  {},
                  {out},
                  true,
                  true}};
  const Plan plan =
      make_plan(graph, {usable_kernel_tables().back(), 1, [](Family) { return true; }});

  std::vector<float> ones(size_t{64} * 64, 1);
  std::vector<std::byte> kept(64);
  std::fill_n(kept.begin(), 32 + 5, std::byte{1});
  std::vector<float> arena(static_cast<size_t>(plan.arena_bytes) / sizeof(float));
  auto* memory = reinterpret_cast<std::byte*>(arena.data());
  std::vector<std::byte*> bases;
  bases.reserve(plan.offsets.size());
  for (const int64_t offset : plan.offsets) bases.push_back(memory + offset);
  bases[x] = bases[weights] = reinterpret_cast<std::byte*>(ones.data());
  bases[mask] = kept.data();
  PlainHost host;
  host.output.resize(ones.size());
  ASSERT_TRUE(Executor(plan, plan.steps).run(host, memory, bases));
  const std::span computed(reinterpret_cast<const float*>(bases[keys]), ones.size());
  EXPECT_EQ(std::ranges::count(computed, 64), (32 + 5) * 64);
  EXPECT_EQ(std::ranges::count(computed, 0), (32 - 5) * 64);
}

TEST(GenericGraph, APlanForEachLengthRunsWithoutPython) {
  using enum Opcode;
  // Negates, and then multiplies by a third of the length, which must be over 1.
  GenericGraph generic{
      chain_of("neg", 2),
      {{Constant, 0}, {Constant, 1}, {Input, 0}, {Less, 1, 2}, {Constant, 3}, {Divide, 2, 4}},
      {{.node = 1, .argument = 1, .place = 5}}};
  for (Value& value : generic.graph.values) value = {value.buffer, 0, {2}, {1}};
  generic.graph.nodes[1].name = "mul.Tensor";
  generic.graph.nodes[1].arguments.emplace_back(int64_t{0});
  EXPECT_FALSE(generic.evaluate(Dims{1}));
  for (const int64_t length : {2, 7, 1000}) {
    const Plan plan =
        make_plan(generic.instantiate(generic.evaluate(Dims{length}).value_or(Dims{})),
                  {usable_kernel_tables().front(), 1});
    std::vector<float> input(static_cast<size_t>(length), 2);
    std::vector<float> arena(static_cast<size_t>(plan.arena_bytes) / sizeof(float));
    std::vector<std::byte*> bases(plan.graph.buffers.size());
    bases.front() = reinterpret_cast<std::byte*>(input.data());
    PlainHost host;
    host.output.resize(input.size());
    ASSERT_TRUE(
        Executor(plan, plan.steps).run(host, reinterpret_cast<std::byte*>(arena.data()), bases));
    const int64_t expected = -2 * (length / 3);
    EXPECT_EQ(host.output, std::vector(input.size(), static_cast<float>(expected)));
  }
}

TEST(GenericGraph, ItDividesAsPythonDoesAndRefusesWhatOverflows) {
  using enum Opcode;
  const GenericGraph generic{{}, {{Input, 0}, {Input, 1}, {Divide, 0, 1}, {Multiply, 0, 0}}};
  EXPECT_EQ(generic.evaluate(Dims{-7, 2}), (Dims{-7, 2, -4, 49}));
  EXPECT_EQ(generic.evaluate(Dims{7, -7}), (Dims{7, -7, -1, 49}));
  EXPECT_FALSE(generic.evaluate(Dims{7, 0}));
  EXPECT_FALSE(generic.evaluate(Dims{int64_t{1} << 32, 1}));
}

TEST(Plan, WhatFollowsFromFrozenWeightsIsFoldedButAnOutputIsNot) {
  Graph graph = chain_of("sin", 3);
  graph.buffers.front().origin = Origin::Frozen;
  const Plan plan = make_plan(graph, {});
  EXPECT_EQ(plan.prelude.size(), 2U);
  EXPECT_EQ(plan.storage,
            (std::vector{Storage::External, Storage::PerRun, Storage::Constant, Storage::PerRun}));
}

}  // namespace
}  // namespace willrun::runtime
