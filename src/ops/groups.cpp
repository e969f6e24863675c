// Variants belong together when they have the same base name, arguments and results, once out
// arguments and alias annotations are left out and whatever is written counts as a result.

#include "ops/groups.h"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun::ops {
namespace {

using Variant = std::optional<Function> Group::*;

/// Factories take these four, and their out variants take them from `out`.
bool starts_tensor_options(std::span<const Parameter> arguments) {
  constexpr std::array<std::string_view, 4> kNames = {"dtype", "layout", "device", "pin_memory"};
  return arguments.size() >= kNames.size() && arguments.front().is_keyword &&
         std::ranges::equal(arguments.first(kNames.size()), kNames, {}, &Parameter::name);
}

/// The written arguments after self, or all of them where there is no self.
bool is_written_after_self(const Parameter& argument, const Schema& schema) {
  const Parameter* self =
      find_first(schema.arguments, [](const Parameter& each) { return each.name == "self"; });
  return argument.is_written() && (self == nullptr || &argument > self);
}

/// The schema of the variant that writes to nothing.
Schema functional_form(const Schema& schema) {
  Schema form{.name = schema.name, .results = schema.results};
  form.name.is_inplace = false;
  for (std::span<const Parameter> rest = schema.arguments; !rest.empty(); rest = rest.subspan(1)) {
    if (starts_tensor_options(rest)) {
      rest = rest.subspan(3);
      continue;
    }
    const Parameter& argument = rest.front();
    const bool is_returned = std::ranges::any_of(
        schema.results, [&](const Parameter& each) { return each.alias == argument.alias; });
    if (argument.is_written() && !is_returned)
      form.results.push_back({argument.type, "", argument.name + "_out"});
    if (!argument.is_out()) form.arguments.push_back(argument);
  }
  for (auto* list : {&form.arguments, &form.results}) {
    for (Parameter& parameter : *list) parameter.alias.clear();
  }
  return form;
}

std::string signature(const Schema& schema) {
  const Schema form = functional_form(schema);
  std::string text = (form.name.is_dunder ? "__" : "") + form.name.base;
  for (const Parameter& argument : form.arguments) {
    text.append(argument.is_keyword ? ";*" : ";").append(argument.text());
    // The one variant in PyTorch that lacks its siblings' default.
    if (argument.name == "p" && schema.name.text() == "bernoulli.p") text += "=0.5";
  }
  for (const Parameter& result : form.results) text.append(">").append(result.type.text());
  return text;
}

Variant variant_of(const Schema& schema) {
  if (schema.name.is_inplace) return &Group::inplace;
  if (std::ranges::any_of(schema.arguments, &Parameter::is_out)) return &Group::out;
  const auto is_mutated = [&](const Parameter& each) {
    return is_written_after_self(each, schema);
  };
  return std::ranges::any_of(schema.arguments, is_mutated) ? &Group::mutating : &Group::functional;
}

bool returns_a_view(const Schema& schema) {
  return std::ranges::any_of(
             schema.results,
             [](const Parameter& each) { return !each.alias.empty() && !each.is_written(); }) ||
         std::ranges::any_of(schema.arguments,
                             [](const Parameter& each) { return each.alias.ends_with('*'); });
}

bool takes_no_generated_variant(const Function* function) {
  constexpr std::array kCopying = {"resize", "resize_as", "set"};
  return returns_a_view(function->schema) || (contains(function->tags, "inplace_view") &&
                                              !contains(kCopying, function->schema.name.base));
}

Schema out_form(const Schema& base) {
  Schema form = variant_of(base) == &Group::functional ? functional_form(base) : base;
  form.name.is_inplace = false;
  form.name.overload = base.name.overload.empty() ? "out" : base.name.overload + "_out";
  if (base.name.is_inplace) {
    for (Parameter& self : form.arguments) {
      if (self.name != "self") continue;
      Parameter out{self.type, std::exchange(self.alias, ""), "out", std::nullopt, true};
      form.arguments.push_back(std::move(out));
      break;
    }
    return form;
  }
  const bool all_are_tensors = std::ranges::all_of(
      base.results, [](const Parameter& each) { return each.type.is_tensor(); });
  char letter = 'a';
  form.results.clear();
  for (size_t i = 0; i < base.results.size(); ++i) {
    const Type& type = base.results[i].type;
    if (type.base != "Tensor") {
      form.results.push_back(base.results[i]);
      continue;
    }
    while (
        letter < 'z' &&
        std::ranges::any_of(
            form.arguments, [&](const Parameter& each) { return each.alias.starts_with(letter); }))
      ++letter;
    const std::string alias = {letter, '!'};
    form.arguments.push_back({type, alias, base.results.size() == 1 ? "out" : formatted("out{}", i),
                              std::nullopt, true});
    if (all_are_tensors) form.results.push_back({type, alias});
  }
  return form;
}

void add_generated_variants(Group& group) {
  const std::vector<const Function*> variants = group.variants();
  const auto is_implicit = [](const Function* each) { return each->kernel == Kernel::Implicit; };
  const auto is_core = [](const Function* each) { return contains(each->tags, "core"); };
  if (std::ranges::all_of(variants, &Function::has_manual_binding) ||
      std::ranges::any_of(variants, takes_no_generated_variant) ||
      (std::ranges::all_of(variants, is_implicit) && std::ranges::none_of(variants, is_core)) ||
      (group.out && variants.size() == 1))
    return;
  const Function& base = *variants.front();
  const auto generated = [&](Schema schema) {
    return Function{.schema = std::move(schema),
                    .kernel = Kernel::Generated,
                    .returns_const = base.returns_const};
  };
  const auto names_an_out = [](const std::string& name) {
    return name.find("out") != std::string::npos;
  };
  if (!group.out && std::ranges::any_of(base.autogen, names_an_out))
    group.out = generated(out_form(base.schema));
  if (group.out && !group.functional) {
    Schema form = functional_form(base.schema);
    form.name.is_functional_twin = group.mutating.has_value();
    group.functional = generated(std::move(form));
  }
}

}  // namespace

std::vector<const Function*> Group::variants() const {
  std::vector<const Function*> present;
  // In the order in which one is taken as the model for those that are generated.
  for (const auto* variant : {&mutating, &inplace, &out, &functional}) {
    if (*variant) present.push_back(&**variant);
  }
  return present;
}

const Function* Group::callee() const {
  if (!functional) return nullptr;
  if (is_view) return &*functional;
  return out ? &*out : nullptr;
}

std::vector<Group> group_functions(std::vector<Function> functions) {
  std::vector<Group> groups;
  groups.reserve(functions.size());
  std::unordered_map<std::string, size_t> places;
  for (Function& function : functions) {
    const Variant variant = variant_of(function.schema);
    const auto [place, is_new] = places.try_emplace(signature(function.schema), groups.size());
    if (is_new) groups.emplace_back();
    Group& group = groups[place->second];
    if (const auto& other = group.*variant)
      throw Error(formatted("{} and {} are the same variant of one operator",
                            other->schema.name.text(), function.schema.name.text()));
    group.is_view =
        group.is_view || (variant == &Group::functional && returns_a_view(function.schema));
    group.*variant = std::move(function);
  }
  for (Group& group : groups) add_generated_variants(group);
  return groups;
}

}  // namespace willrun::ops
